"""The settings of power iteration, LDA and streaming k-means, which each have a DAG."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from dendroflow.config.base import DataPath, Settings
from dendroflow.config.comparison import Ks, Some
from dendroflow.errors import InputError
from dendroflow.home import ANYWHERE, absolute, config_folder, data_folders, home

_FEW = list(range(2, 11))
_NO_FOLDER = "folder: give the folder in which the tables arrive"


class PowerIterationConfig(Settings):
    edges: DataPath | None = Field(None, description="An edge list: two nodes and maybe a weight.")
    weight: str | None = Field(
        None, description="Its column of weights, or none. Empty: `weight`, or the last of three."
    )
    table: DataPath | None = Field(None, description="Or a table, whose near rows are linked.")
    ignore: Some[str] = Field([], description="Columns of the table to leave out.")
    neighbours: int = Field(15, ge=2, le=200, description="How many rows each row is linked to.")
    sigma: float | None = Field(
        None, gt=0, description="The similarity's width. Empty: the usual reach of a row's links."
    )
    ks: Ks = Field(_FEW, min_length=1, description="The values of k. Modularity picks one.")
    iterations: int = Field(30, ge=1, le=100, description="The most steps of power iteration.")

    def for_day(self, day: date) -> Self:
        # Checked late, since the trigger form starts out with neither.
        if bool(self.edges) == bool(self.table):
            raise InputError("give exactly one of edges and table")
        return self


class LdaConfig(Settings):
    documents: DataPath | None = Field(
        None, description="A folder or zip archive of text files, or a table with a text column."
    )
    column: str | None = Field(None, description="The table's text. Empty: its wordiest column.")
    id: str | None = Field(None, description="The table's column of IDs. Empty: row numbers.")
    encoding: str = Field("utf-8", description="The encoding of the text.")
    ks: Ks = Field(_FEW, min_length=1, description="Numbers of topics. Coherence picks one.")
    iterations: int = Field(10, ge=1, le=1000, description="Passes over the documents.")
    vocabulary: int = Field(10_000, ge=10, le=200_000, description="The most words to keep.")
    stop_words: Some[str] = Field([], description="Words to leave out, besides common English.")
    seed: int = Field(1, ge=0, lt=2**32, description="Seeds MLlib and the starting topics.")

    def for_day(self, day: date) -> Self:
        if not self.documents:
            raise InputError("documents: give a folder, a zip archive or a table")
        return self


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
        folder = Path(absolute(self.folder, data_folders()[0])).resolve()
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
        base = next((each for each in data_folders() if each != ANYWHERE), home() / "data")
        given = cls.load(file).with_paths(lambda path: absolute(path, str(base)))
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
