"""A Parquet file in ranges of row groups, each of which is read alone."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.sources.blocks import block_rows, plain
from dendroflow.sources.files import File
from dendroflow.sources.unpacking import decoding

SPLIT_ROWS = 1_000_000


class RowGroups(NamedTuple):
    groups: range | None
    """None for all."""
    first_row: int
    rows: int


@contextmanager
def open_parquet(file: File, **options: str) -> Iterator[pq.ParquetFile]:
    with file.open() as stream, decoding():
        yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20, **options)


def row_group_ranges(file: File, known_rows: int | None = None) -> list[RowGroups]:
    """A file that is known to be small is not opened."""
    if known_rows is not None and known_rows <= SPLIT_ROWS:
        return [RowGroups(None, 0, known_rows)]
    with open_parquet(file) as parquet:
        about = parquet.metadata
    if file.packing or not about.num_row_groups:  # Each range would unpack the whole file.
        return [RowGroups(None, 0, about.num_rows)]
    ranges, start, first_row, rows = [], 0, 0, 0
    for end in range(1, about.num_row_groups + 1):
        rows += about.row_group(end - 1).num_rows
        if rows >= SPLIT_ROWS or end == about.num_row_groups:
            ranges.append(RowGroups(range(start, end), first_row, rows))
            start, first_row, rows = end, first_row + rows, 0
    return ranges


def read_row_groups(
    parquet: pq.ParquetFile, groups: range | None, fields: Collection[str] | None = None
) -> Iterator[pa.Table]:
    """An empty table, and then the rows. One field is read at least, since it counts them."""
    schema = parquet.schema_arrow
    if fields is not None:
        schema = pa.schema([each for each in schema if each.name in fields] or [schema.field(0)])
    yield schema.empty_table()
    names = None if fields is None else schema.names
    for batch in parquet.iter_batches(block_rows(len(parquet.schema)), groups, names, False):
        # Arrow takes the name a.b for the field b of a record a, too.
        yield pa.Table.from_batches([batch if names is None else batch.select(names)])


def fields_with(schema: pa.Schema, columns: Collection[str]) -> list[str]:
    """The fields that hold these columns, of which a record holds many."""

    def holds_one(field: pa.Field) -> bool:
        if not pa.types.is_nested(field.type):
            return field.name in wanted
        return not wanted.isdisjoint(plain(pa.schema([field]).empty_table()).column_names)

    wanted = set(columns)
    return [field.name for field in schema if holds_one(field)]
