"""Tables pass from a reader as blocks of rows: of a bounded size, with plain column types."""

import uuid
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError

MAX_COLUMNS = 5000
_BLOCK_CELLS = 2**22
_TYPED = {b"dendroflow": b"typed numbers"}


def block_rows(columns: int) -> int:
    """How many rows of this width to hold at a time."""
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    return min(_BLOCK_CELLS // max(columns, 1), 2**16)


def tables_of(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """The reader's batches. The first is empty, so that even no rows have column names."""
    yield reader.schema.empty_table()
    for batch in reader:
        yield pa.Table.from_batches([batch])


def regrouped(blocks: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in blocks of exactly `rows`, and then the rest."""
    held: list[pa.Table] = []
    for block in blocks:
        held.append(block)
        while sum(map(len, held)) >= rows:
            whole = pa.concat_tables(held)
            yield whole.slice(0, rows)
            held = [whole.slice(rows)]
    if sum(map(len, held)):
        yield pa.concat_tables(held)


def is_filled(block: pa.Table) -> np.ndarray:
    """Whether each row has a cell that is not null."""
    found = np.zeros(len(block), bool)
    for column in block.columns:
        if not column.null_count:
            return np.ones(len(block), bool)
        found |= np.asarray(column.is_valid())
    return found


def marked_typed(block: pa.Table, names: set[str]) -> pa.Table:
    """Marks columns of text whose numbers were typed in the source, and so have a decimal point."""
    fields = [each.with_metadata(_TYPED) if each.name in names else each for each in block.schema]
    return pa.table(block.columns, schema=pa.schema(fields)) if names else block


def typed_columns(block: pa.Table) -> set[str]:
    return {field.name for field in block.schema if field.metadata == _TYPED}


def plain(block: pa.Table) -> pa.Table:
    """Records spread into columns `outer.inner`, and each kind of text as `string`."""
    while any(pa.types.is_struct(kind) for kind in block.schema.types):
        block = block.flatten()
    return pa.table(list(map(_plain_column, block.columns)), names=block.column_names)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        if "uuid" in (getattr(kind, "type_name", ""), kind.extension_name.removeprefix("arrow.")):
            ids = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
            return pa.chunked_array([ids], pa.string())
        return _plain_column(column)
    if pa.types.is_dictionary(kind):
        return _plain_column(column.cast(kind.value_type))
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return column.cast(pa.string())
    return column
