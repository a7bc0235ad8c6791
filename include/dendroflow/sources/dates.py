"""Dates and times as people write them."""

from itertools import product

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

ISO = "ISO 8601"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAYS = ("%d/%m/{}", "%m/%d/{}", "%d-%m-{}", "%m-%d-{}", "%d.%m.{}", "%d %b {}", "%d-%b-{}")
_SPELLED = ("%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
# DuckDB also reads 01/02/97 with %Y, as a day in the year 97, so such years are ruled out.
_FORMATS = (ISO, "%Y.%m.%d", *(day.format(y) for day, y in product(_DAYS, ("%Y", "%y"))), *_SPELLED)
_TRIED_CELLS = 2000


def date_formats(text: pa.ChunkedArray) -> list[str]:
    """The format that reads most of the cells, or several if they read them differently."""
    cells = text.drop_null().unique()
    tried = pa.chunked_array([cells[:: max(len(cells) // _TRIED_CELLS, 1)]])
    with _connect() as database:
        readings = {each: _parsed(database, tried, each) for each in _FORMATS}
    fewest = min(each.null_count for each in readings.values())
    if fewest > len(tried) / 2 or not len(tried):
        return []
    best = [name for name, each in readings.items() if each.null_count == fewest]
    return [best[0], *(name for name in best if not readings[name].equals(readings[best[0]]))]


def parse_dates(text: pa.ChunkedArray, date_format: str) -> pa.ChunkedArray:
    """Times in UTC, and nulls for any other text."""
    distinct = text.unique()
    with _connect() as database:
        times = _parsed(database, pa.chunked_array([distinct]), date_format)
    return times.take(pc.index_in(text, distinct))


def _connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    return database.execute("SET TimeZone = 'UTC'")


def _parsed(
    database: duckdb.DuckDBPyConnection, text: pa.ChunkedArray, date_format: str
) -> pa.ChunkedArray:
    time = f"try_strptime(cell, {[date_format + each for each in _TIMES]})"
    if date_format == ISO:
        time = "try_cast(cell AS TIMESTAMPTZ)::TIMESTAMP"
    rows = database.from_arrow(pa.table({"cell": text})).project(f"{time} AS time")
    return rows.project("CASE WHEN year(time) >= 1000 THEN time END").to_arrow_table()[0]
