"""Runs a user's query in DuckDB, where it can reach nothing but the rows that it is given."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources.blocks import block_rows, plain, tables_of
from dendroflow.sources.header import check_names

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

EVENTS = "events"
"""What the query calls the rows."""

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,  # With more, a sum's last digits differ from run to run.
}
_SECONDS_A_DAY = 86_400


class QueryError(InputError):
    """DuckDB refused the query."""


def query_blocks(query: str, events: "Dataset", spill: Path) -> Iterator[pa.Table]:
    """The result, sorted by its columns. What exceeds the memory goes to the folder `spill`."""
    with duckdb.connect(config=_CONFIG | {"temp_directory": str(spill)}) as database:
        database.execute("SET TimeZone = 'UTC'; SET enable_external_access = false")
        database.execute("SET lock_configuration = true").register(EVENTS, events)
        try:
            statements = database.extract_statements(query)
            if [each.type for each in statements] != [duckdb.StatementType.SELECT]:
                raise InputError(f"aggregate must be one SELECT from the table {EVENTS}")
            rows = database.sql(_without_semicolon(query))
            check_names(rows.columns)
            rows = rows.project(", ".join(map(_usable, rows.columns, rows.types))).order("ALL")
            reader = rows.to_arrow_reader(block_rows(len(rows.columns)))
            yield from map(plain, tables_of(reader))
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            reason = " ".join(str(error).partition("\nLINE ")[0].split())
            raise QueryError(f"aggregate: {reason}") from None


def _without_semicolon(query: str) -> str:
    """DuckDB cannot build on a query that has a comment after its semicolon."""
    text = query.encode()
    ends = (at for at, _ in duckdb.tokenize(query) if at and text[at : at + 1] == b";")
    return text[: next(ends, None)].decode()


def quoted(name: str) -> str:
    """A column's name as a query must write it."""
    is_plain = name.isascii() and name.isidentifier()
    with duckdb.connect(config=_CONFIG) as database:
        keywords = (
            "SELECT 1 FROM duckdb_keywords() WHERE keyword_name = ? AND keyword_category != ?"
        )
        if is_plain and not database.execute(keywords, [name.lower(), "unreserved"]).fetchone():
            return name
    return _in_quotes(name)


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _usable(name: str, kind: object) -> str:
    """An interval becomes its days."""
    name = _in_quotes(name)
    return f"epoch({name}) / {_SECONDS_A_DAY} AS {name}" if str(kind) == "INTERVAL" else name
