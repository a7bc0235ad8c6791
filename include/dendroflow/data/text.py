"""Delimited text and JSON Lines, read by DuckDB with every cell left as text."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from dendroflow.config.source import FileFormat
from dendroflow.data.blocks import block_rows, tables_of
from dendroflow.errors import InputError

_CSV = (
    "FROM read_csv(?, header = false, all_varchar = true, null_padding = true, quote = '\"',"
    " hive_partitioning = false, parallel = false, comment = ?{})"
)
_END_BYTES, _END_LINES = 2**16, 20
_ONE_COLUMN = re.compile(rb"[^\d\s,;|#%-][^\n\t,;|]*(\n(-?\d*|-?\d+,\d*|NA))+")
_JSON = "FROM read_json(?, records = true, hive_partitioning = false, {})"


def delimited_cells(text: IO[str], form: FileFormat) -> Iterator[pa.Table]:
    """All cells, header included, in the dialect that DuckDB sniffs."""
    with _copied(text) as (database, path):
        given, delimiter = [path, form.comment or ""], form.delimiter
        _check_ends(Path(path), may_be_one_column=delimiter is None and form.header is not False)
        if delimiter is None:
            cells = database.sql(_CSV.format(""), params=given)
            delimiter = _missed_delimiter(cells.limit(100).fetchall())
        if delimiter is not None:
            cells = database.sql(_CSV.format(", delim = ?"), params=[*given, delimiter])
        yield from tables_of(cells.to_arrow_reader(block_rows(len(cells.columns))))


def json_records(text: IO[str]) -> Iterator[pa.Table]:
    """A column for each key of any line."""
    with _copied(text) as (database, path):
        options = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"
        found = database.sql(_JSON.format(options), params=[path])
        columns = dict(zip(found.columns, map(_text_type, found.types), strict=True))
        records = database.sql(_JSON.format("columns = ?"), params=[path, columns])
        yield from tables_of(records.to_arrow_reader(block_rows(len(columns))))


@contextmanager
def _copied(text: IO[str]) -> Iterator[tuple[duckdb.DuckDBPyConnection, str]]:
    """DuckDB wants a local file in UTF-8, with one kind of line ending."""
    with tempfile.TemporaryDirectory(prefix="dendroflow-") as folder:
        path = Path(folder, "text")
        with path.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy, 2**20)
        if not path.stat().st_size:
            raise InputError("it is empty")
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            yield database, str(path)


def _check_ends(path: Path, may_be_one_column: bool) -> None:
    """Refuses two kinds of file that would be read without complaint, but wrongly."""
    with path.open("rb") as file:
        opening = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        *before, last = file.read().split(b"\n")
    if may_be_one_column and _ONE_COLUMN.fullmatch(opening) and b"," in opening:
        raise InputError(
            'it may be one column with decimal commas (set source.delimiter to ";"), '
            "or two columns under a title (set source.header to false)"
        )
    lines = list(filter(None, before[1:][-_END_LINES:]))
    counts = [({line.count(mark) for line in lines}, last.count(mark)) for mark in b",;\t|"]
    steady = [(max(usual), own) for usual, own in counts if len(usual) == 1 and max(usual)]
    if steady and all(0 < own < usual for usual, own in steady):
        raise InputError("it ends in the middle of a row. If it is whole, add a final line break")


def _missed_delimiter(rows: list[tuple[str | None, ...]]) -> str | None:
    """The sniffer tries no spaces, and decimal commas can outnumber the delimiters."""
    lines = ["".join(filter(None, row)) for row in rows if any(row)]
    is_unsplit = all(len(row) == 1 for row in rows)
    for delimiter in ";\t " if is_unsplit else ";\t":
        # Cut in the wrong places, cells hold the end of one number and the start of the next.
        seam = re.compile(rf"\d{delimiter}[-+\d]")
        with_seams = sum(bool(seam.search(line)) for line in lines)
        counts = [count for line in lines if (count := line.count(delimiter))]
        if with_seams * 2 > len(lines) and len(set(counts)) == 1 and _opens_table(rows, delimiter):
            return delimiter
    return None


def _opens_table(rows: list[tuple[str | None, ...]], delimiter: str) -> bool:
    """False where the delimiter only occurs in lists, under a header that has none."""
    first = next((row for row in rows if sum(map(bool, row)) > 1), rows[0])
    return any(delimiter in (cell or "") for cell in first)


def _text_type(kind: Any) -> str:
    """The type with text in place of each value, so that an ID or a stray word is not changed."""
    if kind.id != "struct":
        return "VARCHAR"
    return str(duckdb.struct_type({name: _text_type(inner) for name, inner in kind.children}))
