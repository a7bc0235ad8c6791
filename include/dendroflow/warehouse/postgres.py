"""A PostgreSQL database, loaded by COPY."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.conninfo import conninfo_to_dict
from pyarrow import csv

from dendroflow.errors import InputError
from dendroflow.sources.postgres import TRANSIENT_STATES, without_password
from dendroflow.warehouse.database import Relation, quoted

_DEFAULTS = {"connect_timeout": 30, "application_name": "dendroflow"}
_COPIED_ROWS = 2**14
_RELATION = """
    SELECT obj_description(c.oid, 'pg_class'), format_type(a.atttypid, NULL)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'id'
    WHERE c.relname = $1 AND n.nspname = current_schema()
"""


class Postgres:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._cursor = psycopg.RawCursor(connection)

    def run(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        self._cursor.execute(statement, values or None)
        return self._cursor.fetchall() if self._cursor.description else []

    def find(self, name: str) -> Relation | None:
        return next(map(Relation._make, self.run(_RELATION, [name])), None)

    def index_dates(self, table: str) -> None:
        # A night's rows lie together, so this kind of index costs next to nothing to keep.
        self.run(f"CREATE INDEX ON {table} USING brin (date) WITH (autosummarize = on)")

    def append(self, table: str, rows: pa.Table) -> None:
        columns = ", ".join(rows.column_names)
        with self._cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT csv)") as copy:
            for batch in rows.to_batches(_COPIED_ROWS):
                text = pa.BufferOutputStream()
                csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
                copy.write(memoryview(text.getvalue()))


@contextmanager
def open_postgres(url: str, schema: str | None) -> Iterator[Postgres]:
    try:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        # A pooler may hand each transaction to another server, which knows no prepared statement.
        with psycopg.connect(prepare_threshold=None, **options) as connection:
            database = Postgres(connection)
            # Under a stricter level, a writer that had waited would not see what the other wrote.
            database.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            database.run("SELECT pg_advisory_xact_lock(hashtext('dendroflow'))")
            _enter_schema(database, schema)
            yield database
    except psycopg.Error as error:
        reason = without_password(" ".join(str(error).split()), url)
        is_final = not isinstance(error, psycopg.OperationalError)
        if error.sqlstate:
            is_final = not error.sqlstate.startswith(TRANSIENT_STATES)
        kind = InputError if is_final else ConnectionError
        raise kind(f"The destination was not written: {reason}") from None


def _enter_schema(database: Postgres, schema: str | None) -> None:
    schema = schema or database.run("SELECT coalesce(current_schema(), 'public')")[0][0]
    # IF NOT EXISTS would ask for the right to create schemas, even where this one exists.
    if not database.run("SELECT 1 FROM pg_namespace WHERE nspname = $1::name", [schema]):
        database.run(f"CREATE SCHEMA {quoted(schema)}")
    database.run(f"SET LOCAL search_path = {quoted(schema)}")
