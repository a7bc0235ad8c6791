"""Stores each table's history: in a file beside its results, and in the reporting database.

The file is the record. The database gives writers their lock and readers their pointer, and is
brought level with the file whenever a history is read here.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from dendroflow.publishing.history import History
from dendroflow.publishing.recovery import recover
from dendroflow.publishing.results import table_folder
from dendroflow.reporting.table import current, results, transaction
from dendroflow.storage.table_names import is_table_name

HISTORY = ".history.json"


def load(table: str) -> History:
    with transaction() as connection:
        return _load(connection, table)


def load_all(prefix: str = "") -> list[History]:
    """Of the tables whose names begin so, and that have or had a result."""
    with transaction() as connection:
        names = {*connection.scalars(sa.select(results.c.table_name).distinct()), *table_names()}
        found = (_load(connection, name) for name in sorted(names) if name.startswith(prefix))
        return [each for each in found if each.entries]


def table_names() -> list[str]:
    """Those that have a folder of results."""
    root = table_folder("")
    return [name for name in root.names() if is_table_name(name) and root.fs.isdir(root.path(name))]


@contextmanager
def changing(table: str) -> Iterator[History]:
    """The history, to be changed. Other writers wait meanwhile."""
    with transaction() as connection:
        history = _load(connection, table)
        before = history.model_copy(deep=True)
        yield history
        if history != before or not table_folder(table).exists(HISTORY):
            history.revision += 1
            _write_file(history)
            _mirror(connection, history)


def read_file(table: str) -> History | None:
    """None if it is absent or damaged. It takes no lock, since it is only ever replaced whole."""
    with suppress(FileNotFoundError, NotADirectoryError, UnicodeError, ValidationError):
        history = History.model_validate_json(table_folder(table).read_text(HISTORY))
        return history.model_copy(update={"table": table})
    return None


def _load(connection: sa.Connection, table: str) -> History:
    history, rows = read_file(table), _rows(connection, results, table)
    # The folder may have been restored from an older backup than the database.
    if history is None or any(row["number"] > history.last_number for row in rows):
        pointer = _rows(connection, current, table)
        history = recover(table, rows, pointer[0]["next_cluster"] if pointer else 0)
        if history.entries:
            _write_file(history)
    _mirror(connection, history)
    return history


def _write_file(history: History) -> None:
    table_folder(history.table).write_text(HISTORY, history.model_dump_json(indent=1))


def _rows(connection: sa.Connection, of: sa.Table, table: str) -> list[dict[str, Any]]:
    query = of.select().filter_by(table_name=table).order_by(*of.primary_key)
    return [dict(row) for row in connection.execute(query).mappings()]


def _mirror(connection: sa.Connection, history: History) -> None:
    table = {"table_name": history.table}
    listed = [
        table | each.model_dump(include=set(results.c.keys())) | {"folder": folder}
        for each in history.entries
        for folder in [history.result(each).uri()]
    ]
    _replace_rows(connection, results, history.table, listed)
    pointer = []
    if entry := history.current:
        used = history.model_dump(include={"last_number", "next_cluster"})
        pointer = [table | used | {"day": entry.day, "folder": history.result(entry).uri()}]
    _replace_rows(connection, current, history.table, pointer)


def _replace_rows(
    connection: sa.Connection, of: sa.Table, table: str, wanted: list[dict[str, Any]]
) -> None:
    def comparable(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [row | {"published_at": None} for row in rows]  # SQLite drops the time zone.

    if comparable(_rows(connection, of, table)) != comparable(wanted):
        connection.execute(of.delete().filter_by(table_name=table))
        if wanted:
            connection.execute(of.insert(), wanted)
