"""A stream's state: one record for each file that it has taken, of which the last is current."""

from collections.abc import Iterator

from filelock import FileLock

from dendroflow.home import home
from dendroflow.preparation.plain_scaling import PlainScaling
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record
from dendroflow.storage.runs import safe_name


class Update(Record):
    number: int
    file: str
    run: str
    rows: int
    rejected_rows: int
    seconds: float
    cohesion: float
    """Of the file's rows about the centres that they found, before these moved."""
    space: PlainScaling
    centres: list[list[float]]
    weights: list[float]


class StreamFolder(Folder):
    """A record is named after its file, so one rename moves the centres and counts the file."""

    def __init__(self, name: str) -> None:
        super().__init__(home() / "streams" / name)

    def lock(self) -> FileLock:
        """Entering it waits for any other run of this stream to end."""
        self.make()
        return FileLock(self.path("lock"))

    def unseen(self, files: list[str]) -> list[str]:
        seen = {name.partition("-")[2] for name in self.names("updates")}
        return [file for file in files if f"{safe_name(file)}.json" not in seen]

    def latest_first(self) -> Iterator[Update]:
        for name in reversed(self.names("updates")):
            yield Update.model_validate_json(self.read_text(f"updates/{name}"))

    def add(self, update: Update) -> None:
        name = f"updates/{update.number:09d}-{safe_name(update.file)}.json"
        self.write_text(name, update.model_dump_json())


def labels_file(file: str) -> str:
    return f"labels/{safe_name(file)}.parquet"
