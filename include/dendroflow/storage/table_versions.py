"""Which version of a Delta or Iceberg table a run reads."""

from pydantic import BaseModel

from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record

# A hidden name outlasts `start_over`.
VERSION_FILE = ".source-version.json"


class TableVersion(BaseModel, frozen=True):
    format: str
    table_id: str
    """A table that is made anew at the same place has another."""
    version: int
    """A Delta table's version, or the ID of an Iceberg table's snapshot."""
    metadata_file: str = ""
    """Iceberg's, which also says what the columns are called."""
    is_committed: bool = True
    """False if that was merely the newest in its folder."""

    def __str__(self) -> str:
        kind = "snapshot" if self.metadata_file else "version"
        doubt = "" if self.is_committed else ", by its newest metadata file and not by its catalog"
        return f"{self.format.capitalize()} {kind} {self.version}{doubt}"


class _Recorded(Record):
    path: str
    version: TableVersion


def recorded_version(run: Folder, path: str) -> TableVersion | None:
    if not run.exists(VERSION_FILE):
        return None
    recorded = _Recorded.model_validate_json(run.read_text(VERSION_FILE))
    return recorded.version if recorded.path == path else None


def record_version(run: Folder, path: str, version: TableVersion) -> None:
    run.write_text(VERSION_FILE, _Recorded(path=path, version=version).model_dump_json(indent=1))
