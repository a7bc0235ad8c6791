"""Finds a table's destination, and brings it in line with the table's history.

A destination may hold a password, so it is never stored. Only the place where it was given is.
"""

from pathlib import Path

from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import TableConfig, TableOverrides, table_files
from dendroflow.publishing.history import History
from dendroflow.publishing.results import table_folder
from dendroflow.storage.records import Record
from dendroflow.warehouse.settings import Destination
from dendroflow.warehouse.sync import Synced, sync

_ORIGIN = ".destination.json"


class DestinationBehind(InputError):
    """The history has changed, but its destination has not. The same call again mends that."""

    def __init__(self, history: History, cause: Exception) -> None:
        super().__init__(
            f"The change to {history.table} stands, but its destination was not updated: "
            f"{str(cause).rstrip('.')}. Run the same again to update it"
        )
        self.history = history


class _Origin(Record):
    """Where the table's last command got its destination."""

    file: Path | None
    """A YAML file. None: from an argument."""


def note_origin(table: str, destination: Destination | None, file: Path | None) -> None:
    if destination:
        origin = _Origin(file=file and file.resolve())
        table_folder(table).write_text(_ORIGIN, origin.model_dump_json())
    else:
        table_folder(table).remove(_ORIGIN)


def destination_of(table: str) -> Destination | None:
    """That of the table's nightly YAML file, or else of the one that its last command read."""
    nightly = next((file for file in table_files() if file.stem == table), None)
    if nightly and (destination := TableConfig.of_file(nightly).destination):
        return destination
    if not table_folder(table).exists(_ORIGIN):
        return None
    if file := _Origin.model_validate_json(table_folder(table).read_text(_ORIGIN)).file:
        return TableOverrides.of_file(file).destination
    raise InputError("its last run had one as an argument, which is not stored: give --destination")


def update_destination(history: History, given: Destination | str | None = None) -> Synced | None:
    """None if the table has no destination."""
    try:
        destination = given or destination_of(history.table)
        return sync(history.table, destination) if destination else None
    except (InputError, OSError) as error:
        raise DestinationBehind(history, error) from None
