"""A DuckDB file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.home import make_private_folder
from dendroflow.warehouse.database import Relation, quoted

LOCK_SECONDS = 30
# DuckDB's names are the same in any letter case.
_RELATION = """
    SELECT found.comment, lower(id.data_type)
    FROM (
        SELECT database_name, schema_name, table_name, comment FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, comment FROM duckdb_views()
    ) found
    LEFT JOIN (FROM duckdb_columns() WHERE column_name = 'id') id
        USING (database_name, schema_name, table_name)
    WHERE database_name = current_database() AND lower(schema_name) = lower(current_schema())
        AND lower(table_name) = $1
"""


class DuckDBFile:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def run(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement, values).fetchall()

    def find(self, name: str) -> Relation | None:
        return next(map(Relation._make, self.run(_RELATION, [name])), None)

    def index_dates(self, table: str) -> None:
        """DuckDB keeps each block's least and greatest date unasked."""

    def append(self, table: str, rows: pa.Table) -> None:
        self._connection.register("appended", rows)
        self.run(f"INSERT INTO {table} BY NAME FROM appended")
        self._connection.unregister("appended")


@contextmanager
def open_duckdb(file: Path, schema: str | None) -> Iterator[DuckDBFile]:
    make_private_folder(file.parent)
    try:
        with _connect(file) as connection:
            database = DuckDBFile(connection)
            database.run("BEGIN")
            if schema:
                ((catalog,),) = database.run("SELECT current_database()")
                database.run(f"CREATE SCHEMA IF NOT EXISTS {quoted(catalog)}.{quoted(schema)}")
                database.run(f"USE {quoted(catalog)}.{quoted(schema)}")
            yield database
            database.run("COMMIT")
    except duckdb.Error as error:
        kind = ConnectionError if isinstance(error, duckdb.TransactionException) else InputError
        raise kind(f"The destination {file} was not written: {error}") from None


def _connect(file: Path) -> duckdb.DuckDBPyConnection:
    """A writer needs the file to itself, and DuckDB does not wait for that."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            return duckdb.connect(file)
        except duckdb.IOException as error:
            if "lock" not in str(error).replace(str(file), ""):
                raise
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"The destination {file} was not written, since another program has it open"
                ) from None
            time.sleep(0.2)
