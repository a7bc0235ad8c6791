"""A PostgreSQL query's rows."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from adbc_driver_postgresql import dbapi

from dendroflow.errors import InputError
from dendroflow.sources.blocks import plain, tables_of
from dendroflow.sources.header import check_names
from dendroflow.sources.settings import SOURCE_URL
from dendroflow.storage.folder import Folder

# Transient SQLSTATE classes: the connection, a rollback, resources, a lock, an operator, I/O.
TRANSIENT_STATES = ("08", "40", "53", "55P03", "57", "58")
# Errors among the streamed rows carry no SQLSTATE, but only the server's words.
_QUERY_FAULT = re.compile(
    r" ERROR: (?!canceling|deadlock|out of (shared )?memory|temporary file size"
    r"|could not (serialize|obtain|connect|read|write|extend|open|resize|receive|send))"
)
# The driver reads these types. It gives others as bytes or not at all, so the server converts them.
_NATIVE = {
    *("bool", "int2", "int4", "int8", "oid", "float4", "float8", "bytea", "uuid", "json", "jsonb"),
    *("text", "varchar", "bpchar", "name", "date", "time", "timestamp", "timestamptz"),
}
_CONVERSIONS = {
    "numeric": "{}::text",
    "money": "{}::numeric::text",
    "interval": "extract(epoch FROM {})::float8",
}
_DECIMAL_DIGITS, _INTEGER_DIGITS = 38, 18


class _Column(NamedTuple):
    name: str
    type: str
    is_array: bool

    @property
    def is_decimal(self) -> bool:
        return self.type in ("numeric", "money")

    def selected(self, alias: str) -> str:
        if self.type in _NATIVE:
            return alias
        other = "{}::text[]" if self.is_array else "{}::text"
        return _CONVERSIONS.get(self.type, other).format(alias)


def query_blocks(query: str, _: Folder | None = None) -> Iterator[pa.Table]:
    """Streams the result, in a read-only transaction on the database that the environment names."""
    url = os.environ.get(SOURCE_URL, "")
    if not url.startswith(("postgresql://", "postgres://")):
        raise InputError(
            "A query needs a database: name an Airflow connection in source.connection, or set "
            f"{SOURCE_URL} to postgresql://user:password@host/database"
        )
    # As a subquery, the text cannot go on to a second statement.
    source = f"(\n{query.strip().rstrip(';')}\n) AS source"
    with _classified(url):
        columns = _describe(url, source)
    check_names([column.name for column in columns])
    blocks = _rows(url, source, columns)
    decimals = [column.name for column in columns if column.is_decimal]
    yield from _with_numbers(blocks, decimals) if decimals else blocks


def _describe(url: str, source: str) -> list[_Column]:
    with psycopg.connect(url) as connection:
        connection.read_only = True
        # A prepared statement cannot hold several.
        described = connection.execute(f"SELECT * FROM {source} LIMIT 0", prepare=True).description
        if not described:
            raise InputError("The query gives no columns")
        listed = connection.execute(
            "SELECT oid, typname::text, typcategory = 'A' FROM pg_type WHERE oid = ANY(%s)",
            [[column.type_code for column in described]],
        )
        types = {oid: about for oid, *about in listed}
        return [_Column(column.name, *types[column.type_code]) for column in described]


def _rows(url: str, source: str, columns: list[_Column]) -> Iterator[pa.Table]:
    aliases = [f"c{place}" for place in range(len(columns))]
    selected = ", ".join(map(_Column.selected, columns, aliases))
    with _classified(url), dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute(f"SELECT {selected} FROM {source}({', '.join(aliases)})")
        for block in tables_of(cursor.fetch_record_batch()):
            yield plain(block.rename_columns([column.name for column in columns]))


def _with_numbers(blocks: Iterator[pa.Table], names: list[str]) -> Iterator[pa.Table]:
    """Gives each column of decimals in text a type that holds them all.

    `numeric` need not declare its digits, so the rows wait in a file until all have been seen.
    """
    first = next(blocks)
    scales: dict[str, set[int]] = {name: set() for name in names}
    digits = dict.fromkeys(names, 0)
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for block in blocks:
                for name in names:
                    text = _without_nan(block[name]).drop_null()
                    decimals = pc.binary_length(pc.utf8_ltrim(text, "-0123456789"))
                    scales[name] |= {max(each - 1, 0) for each in decimals.unique().to_pylist()}
                    longest = pc.max(pc.binary_length(text)).as_py() or 0
                    digits[name] = max(digits[name], longest)
                    if pc.any(pc.ends_with(text, "Infinity")).as_py():
                        scales[name].add(-1)
                writer.write_table(block)
        file.seek(0)
        for block in tables_of(pa.ipc.open_stream(file)):
            for name in names:
                numbers = _without_nan(block[name]).cast(_number_type(scales[name], digits[name]))
                block = block.set_column(block.column_names.index(name), name, numbers)
            yield block


def _without_nan(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, "NaN"), None, text)


def _number_type(scales: set[int], digits: int) -> pa.DataType:
    """An exact type where all values have the same decimals, as IDs and amounts do."""
    if scales == {0} and digits <= _INTEGER_DIGITS:
        return pa.int64()
    if len(scales) == 1 and min(scales) >= 0 and digits <= _DECIMAL_DIGITS:
        return pa.decimal128(_DECIMAL_DIGITS, min(scales))
    return pa.string() if scales == {0} else pa.float64()


@contextmanager
def _classified(url: str) -> Iterator[None]:
    """The server's refusal of the query itself is final. Any other failure may be retried."""
    try:
        yield
    except (psycopg.Error, dbapi.Error, pa.ArrowException, OSError) as error:
        reason = without_password(" ".join(str(error).split()), url)
        if state := getattr(error, "sqlstate", None):
            is_final = not state.startswith(TRANSIENT_STATES)
        else:
            is_final = bool(_QUERY_FAULT.search(reason))
        raise (InputError if is_final else ConnectionError)(f"The query failed: {reason}") from None


def without_password(message: str, url: str) -> str:
    """libpq quotes a URL that it cannot parse, or the piece that it stumbled on."""
    written = re.findall(r"://[^:/@]*:(.*)@|[?&](?:ssl)?password=([^&]*)", url)
    secrets = {text for pair in written for each in pair for text in (each, unquote(each))}
    pieces = {piece for secret in secrets for piece in re.split(r"[@/?:]", secret) if piece[2:]}
    for secret in sorted(filter(None, secrets | pieces), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
