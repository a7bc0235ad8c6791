"""Tables pass from a reader as blocks of rows: of a bounded size, with plain column types."""

import json
import uuid
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.sources.numbers import as_text

MAX_COLUMNS = 5000
_BLOCK_CELLS = 2**22
_ORDER = b"dendroflow order"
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


def ordered_columns(block: pa.Table) -> dict[str, list[str]]:
    """The words of each ordered category, from the lowest: by its type, or else by its mark."""
    orders = {}
    for field, column in zip(block.schema, block.columns, strict=True):
        if pa.types.is_dictionary(field.type) and field.type.ordered:
            words = (_plain_column(pa.chunked_array([each.dictionary])) for each in column.chunks)
            orders[field.name] = merged_order(as_text(each).to_pylist() for each in words)
        elif field.metadata and _ORDER in field.metadata:
            orders[field.name] = json.loads(field.metadata[_ORDER])
    return orders


def merged_order(orders: Iterable[list[str]]) -> list[str]:
    """One order that agrees with all of these, each of which may lack words. Empty if none does."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for order in orders:
        for place, word in enumerate(order):
            sorter.add(word, *order[max(place - 1, 0) : place])
    try:
        return [word for word in sorter.static_order() if word is not None]
    except CycleError:
        return []


def marked_ordered(block: pa.Table, orders: dict[str, list[str]]) -> pa.Table:
    """Marks columns of plain text with the order that their type had."""
    if not orders:
        return block
    marks = {name: {_ORDER: json.dumps(order)} for name, order in orders.items()}
    fields = [
        each.with_metadata(marks.get(each.name, each.metadata or {})) for each in block.schema
    ]
    return pa.table(block.columns, schema=pa.schema(fields))


def plain(block: pa.Table) -> pa.Table:
    """Records spread into columns `outer.inner`, text as `string`, and durations as days."""
    while any(pa.types.is_struct(kind) for kind in block.schema.types):
        block = block.flatten()
    columns = list(map(_plain_column, block.columns))
    return marked_ordered(pa.table(columns, names=block.column_names), ordered_columns(block))


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if getattr(kind, "extension_name", "") == "pandas.interval":  # As `pandas.cut` gives.
        spans = [cell and f"({cell['left']}, {cell['right']}]" for cell in column.to_pylist()]
        return pa.chunked_array([spans], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        if "uuid" in (getattr(kind, "type_name", ""), kind.extension_name.removeprefix("arrow.")):
            ids = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
            return pa.chunked_array([ids], pa.string())
        return _plain_column(column)
    if pa.types.is_dictionary(kind):
        chunks = (
            _plain_column(pa.chunked_array([each.dictionary])).take(each.indices).combine_chunks()
            for each in column.chunks or [column.combine_chunks()]
        )
        return pa.chunked_array(list(chunks))
    if pa.types.is_duration(kind):  # Its own unit depends on what wrote it.
        a_day = np.timedelta64(1, "D") / np.timedelta64(1, kind.unit)
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), a_day)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return column.cast(pa.string())
    return column
