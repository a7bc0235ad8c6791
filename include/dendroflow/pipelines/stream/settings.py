"""The settings of streaming k-means."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from dendroflow.errors import InputError
from dendroflow.home import absolute, base_folder, config_folder
from dendroflow.settings import DataPath, Settings, Some

_NO_FOLDER = "folder: give the folder in which the tables arrive"


class StreamConfig(Settings):
    folder: DataPath | None = Field(None, description="The folder in which tables arrive.")
    name: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$",
        description="What its state is kept under. Empty: the folder. A new name starts afresh.",
    )
    k: int = Field(5, ge=2, le=1000, description="The number of centres.")
    decay: float = Field(
        0.8, ge=0, le=1, description="The share of its weight that the past keeps at each step."
    )
    time_unit: Literal["files", "rows"] = Field("files", description="What one step of decay is.")
    use: Some[str] = Field([], description="The columns to cluster by. None: those with numbers.")
    ignore: Some[str] = Field([], description="Columns to leave out.")
    seed: int = Field(1, ge=0, lt=2**32, description="Seeds the first centres.")

    def for_day(self, day: date) -> Self:
        if not self.folder:
            raise InputError(_NO_FOLDER)
        folder = Path(absolute(self.folder, base_folder())).resolve()
        for file, other in _scheduled_streams():
            if other.name == self.name and Path(other.folder or "").resolve() != folder:
                raise InputError(
                    f"name: {self.name} is the stream of {file}, whose centres the files of "
                    "another folder would move. Choose another name"
                )
        return self


class ScheduledStream(StreamConfig):
    """A YAML file that makes a DAG of its own."""

    schedule: str = "@hourly"

    @classmethod
    def of_file(cls, file: Path) -> tuple[str, StreamConfig]:
        """The schedule and the settings. The stream is named after the file by default."""
        given = cls.load(file).with_paths(lambda path: absolute(path, base_folder()))
        values = given.model_dump(exclude={"schedule"}) | {"name": given.name or file.stem}
        if not given.folder:
            raise InputError(_NO_FOLDER)
        return given.schedule, StreamConfig.parse(values)


def stream_files() -> list[Path]:
    return sorted((config_folder() / "streams").glob("[!.]*.y*ml"))


def _scheduled_streams() -> Iterator[tuple[Path, StreamConfig]]:
    for file in stream_files():
        with suppress(InputError):  # A broken file's own DAG says what is wrong.
            yield file, ScheduledStream.of_file(file)[1]
