"""Delimited text and JSON Lines, read by DuckDB with every cell left as text."""

import json
import re
import tempfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import duckdb
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources import dialects
from dendroflow.sources.blocks import block_rows, marked_typed, plain, tables_of
from dendroflow.sources.files import File
from dendroflow.sources.numbers import has_decimal_comma, without_decimal_mark
from dendroflow.sources.settings import ReadOptions

MAX_ROW_BYTES = 16_000_000
_TOO_LONG = f"is longer than {MAX_ROW_BYTES // 10**6} MB, which is the limit"
_CSV = (
    "FROM read_csv(?, header = false, all_varchar = true, null_padding = true, quote = '\"',"
    f" max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES},"
    " hive_partitioning = false, parallel = false, comment = ?, nullstr = ?{})"
)
_JSON = "FROM read_json(?, records = true, hive_partitioning = false, {})"
_PIECE, _OPENING_LINES = 2**20, 20
# DuckDB's faults that are not the file's. Through Arrow, only their text tells them apart.
_TRANSIENT = ("IO Error", "Out of Memory Error", "INTERRUPT Error")


def delimited_file(file: File, options: ReadOptions) -> Iterator[pa.Table]:
    with file.open_text(options.encoding) as text:
        yield from delimited_cells(text, options)


def delimited_cells(text: IO[str], options: ReadOptions) -> Iterator[pa.Table]:
    """All cells, header included, in the dialect that DuckDB sniffs.

    Where lines end in empty cells, those are empty strings, and nulls fill up the shorter rows.
    """
    opening = list(islice(iter(partial(text.readline, _PIECE), ""), _OPENING_LINES))
    delimiter = options.delimiter
    if opening and options.header is not False:
        if found := dialects.row_names_delimiter(opening, delimiter):
            opening[0], delimiter = f"{dialects.ROW_NAMES}{found}{opening[0]}", found
        elif dialects.is_split_by_spaces(opening[0]):
            delimiter = delimiter or " "
        elif dialects.is_one_column_of_text(opening):
            delimiter = delimiter or ","
        delimiter = delimiter or dialects.delimiter_around_commas(opening)
    with _copied(_within_limit(chain(opening, _pieces(text)))) as (database, copy):

        def read(delimiter: str | None, null: str = "") -> duckdb.DuckDBPyRelation:
            given = [_path(copy), options.comment or "", null, *filter(None, [delimiter])]
            return database.sql(_CSV.format(", delim = ?" if delimiter else ""), params=given)

        dialects.check_ends(copy, delimiter is None and options.header is not False)
        cells = read(delimiter)
        if delimiter is None and (
            delimiter := dialects.missed_delimiter(cells.limit(100).fetchall())
        ):
            cells = read(delimiter)
        if dialects.has_empty_last_cells(opening):
            # With a line break for null, empty cells differ from absent ones. But DuckDB then
            # no longer bears with a delimiter too many, and finds other columns or none.
            with suppress(duckdb.InvalidInputException):
                exact = read(delimiter, null="\n")
                cells = exact if len(exact.columns) == len(cells.columns) > 1 else cells
        yield from tables_of(cells.to_arrow_reader(block_rows(len(cells.columns))))


def json_records(file: File, options: ReadOptions) -> Iterator[pa.Table]:
    """A column for each key of any line."""
    with file.open_text(options.encoding) as text, _copied(_pieces(text)) as (database, copy):
        flags = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"
        found = database.sql(_JSON.format(flags), params=[_path(copy)])
        types = list(zip(found.columns, found.types, strict=True))

        def read(raw: Container[str] = ()) -> Iterator[pa.Table]:
            columns = _text_types(types, raw)
            records = database.sql(_JSON.format("columns = ?"), params=[_path(copy), columns])
            return map(plain, tables_of(records.to_arrow_reader(block_rows(len(columns)))))

        # A column of numbers among other values has the type JSON.
        varied = set(_columns_of(types, "JSON"))
        typed = varied | set(_columns_of(types, "DOUBLE"))
        blocks = read() if varied else ()
        mixed = {name for block in blocks for name in varied if has_decimal_comma(block[name])}
        for block in read(raw=mixed):
            for name in mixed:
                cells = pa.array(map(_markless_text, block[name].to_pylist()), pa.string())
                block = block.set_column(block.column_names.index(name), name, cells)
            yield marked_typed(block, typed)


def _pieces(text: IO[str]) -> Iterator[str]:
    return iter(partial(text.read, _PIECE), "")


def _within_limit(pieces: Iterable[str]) -> Iterator[str]:
    """Stops at a line that is too long, before the rest of the file is copied."""
    line, length = 1, 0
    for piece in pieces:
        breaks = piece.count("\n")
        length += piece.index("\n") if breaks else len(piece)
        if length > MAX_ROW_BYTES:
            raise InputError(f"line {line:,} {_TOO_LONG}")
        if breaks:
            line, length = line + breaks, len(piece) - piece.rindex("\n") - 1
        yield piece


@contextmanager
def _copied(pieces: Iterable[str]) -> Iterator[tuple[duckdb.DuckDBPyConnection, IO[bytes]]]:
    """DuckDB wants a local file in UTF-8, with one kind of line ending.

    The copy has no name, so that nothing is left of it if the process is killed.
    """
    with tempfile.TemporaryFile() as copy:
        copy.writelines(piece.encode() for piece in pieces)
        copy.flush()
        if not copy.tell():
            raise InputError("it is empty")
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            try:
                yield database, copy
            except (duckdb.Error, pa.ArrowInvalid, OSError) as error:
                if getattr(error, "errno", None) or str(error).startswith(_TRANSIENT):
                    raise OSError(str(error)) from error
                raise InputError(_reason(str(error))) from None


def _path(copy: IO[bytes]) -> str:
    return f"/dev/fd/{copy.fileno()}"


def _reason(message: str) -> str:
    if re.search("Maximum line size of|maximum_object_size", message):
        return f"a row {_TOO_LONG}. Is a quote left open?"
    if "sniffing" in message:
        return "its rows do not split into columns. Is a quote left open?"
    reason = re.split(r"\n\s*(?:Possible|The search space|Try |LINE )", message)[0]
    return re.sub(r' in file "[^"]*"', "", reason)


def _columns_of(types: Iterable[tuple[str, Any]], wanted: str) -> Iterator[str]:
    for name, kind in types:
        if kind.id == "struct":
            yield from (f"{name}.{inner}" for inner in _columns_of(kind.children, wanted))
        elif str(kind) == wanted:
            yield name


def _text_types(
    types: Iterable[tuple[str, Any]], raw: Container[str], outer: str = ""
) -> dict[str, str]:
    """Text in place of each value, so that an ID or an odd word is not changed. `raw` stay JSON."""
    found = {}
    for name, kind in types:
        found[name] = "JSON" if outer + name in raw else "VARCHAR"
        if kind.id == "struct":
            inner = _text_types(kind.children, raw, f"{outer}{name}.")
            found[name] = str(duckdb.struct_type(inner))
    return found


def _markless_text(cell: str | None) -> str | None:
    value = json.loads(cell or "null", parse_float=without_decimal_mark)
    return value if value is None or isinstance(value, str) else cell
