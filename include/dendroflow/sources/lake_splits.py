"""The data files of a Delta or Iceberg table, read in today's schema and without deleted rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources.blocks import plain
from dendroflow.sources.file_splits import naming_file_in_errors
from dendroflow.sources.files import File
from dendroflow.sources.listing import StorageError
from dendroflow.sources.row_groups import (
    RowGroups,
    fields_with,
    open_parquet,
    read_row_groups,
    row_group_ranges,
)
from dendroflow.sources.scans import Columns
from dendroflow.storage.table_versions import TableVersion

_FIELD_ID = b"PARQUET:field_id"


class LakeField(NamedTuple):
    """A field of the table, and how to find it in a file that may be older than its name."""

    name: str
    type: pa.DataType
    id: int | None
    stored_names: Sequence[str]
    """For a file without IDs."""
    children: Sequence["LakeField"] = ()
    default: Any = None


@dataclass(frozen=True)
class LakeSplit:
    file: File
    fields: Sequence[LakeField]
    row_groups: RowGroups
    constants: Mapping[str, Any]
    """The values of partition columns."""
    deleted: Callable[[], np.ndarray] | None = None
    """The places of the file's deleted rows."""

    @property
    def rows(self) -> int:
        return self.row_groups.rows

    def in_ranges(self) -> list["LakeSplit"]:
        with naming_file_in_errors(self.file):
            ranges = row_group_ranges(self.file, self.rows or None)
        return [replace(self, row_groups=each) for each in ranges]

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        fields = self.fields
        if columns is not None:
            names = fields_with(schema_of(fields), columns)
            fields = [each for each in fields if each.name in names] or fields[:1]
        try:
            with naming_file_in_errors(self.file):
                for block in map(plain, self._read(fields)):
                    yield block if columns is None else block.select(columns)
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                raise InputError(f"{self.file.path} is gone: was this version vacuumed?") from None
            raise

    def _read(self, fields: Sequence[LakeField]) -> Iterator[pa.Table]:
        deleted = np.sort(self.deleted()) if self.deleted else np.zeros(0, int)
        start = self.row_groups.first_row
        # In nanoseconds, the year 9999 of Spark's timestamps would overflow.
        with open_parquet(self.file, coerce_int96_timestamp_unit="us") as parquet:
            stored = [each for each in fields if each.name not in self.constants]
            names = _stored_names(stored, [*parquet.schema_arrow])
            for read in read_row_groups(parquet, self.row_groups.groups, {*names.values()}):
                first, last = np.searchsorted(deleted, [start, start + len(read)])
                is_kept = np.ones(len(read), bool)
                is_kept[deleted[first:last] - start] = False
                start += len(read)
                read = read.filter(is_kept) if first < last else read
                cells = [
                    _conformed(read[names[each.name]].combine_chunks(), each)
                    if each.name in names
                    else _repeated(self.constants.get(each.name, each.default), each, len(read))
                    for each in fields
                ]
                yield pa.table(cells, schema=schema_of(fields))


class Snapshot(NamedTuple):
    version: TableVersion
    fields: Sequence[LakeField]
    files: Sequence[LakeSplit]
    """Those that may hold rows that pass the filter."""


def schema_of(fields: Sequence[LakeField]) -> pa.Schema:
    return pa.schema((each.name, each.type) for each in fields)


def column_names(fields: Sequence[LakeField]) -> list[str]:
    return plain(schema_of(fields).empty_table()).column_names


def _stored_names(fields: Sequence[LakeField], stored: Sequence[pa.Field]) -> dict[str, str]:
    """Of those fields that the file has."""
    by_id = {
        int(it.metadata[_FIELD_ID]): it.name for it in stored if _FIELD_ID in (it.metadata or ())
    }
    by_name = {each.name.casefold(): each.name for each in stored}
    by_name |= {each.name: each.name for each in stored}
    if fields and not by_id and not any(each.stored_names for each in fields):
        raise InputError("its columns have no field IDs, and the table maps no names to them")
    found = {}
    for field in fields:
        if by_id and field.id is not None:
            found[field.name] = by_id.get(field.id)
        else:
            spellings = (*field.stored_names, *map(str.casefold, field.stored_names))
            found[field.name] = next((by_name[it] for it in spellings if it in by_name), None)
    return {name: stored_name for name, stored_name in found.items() if stored_name is not None}


def _repeated(value: Any, field: LakeField, rows: int) -> pa.Array:
    if value is None:
        return pa.nulls(rows, field.type)
    if isinstance(field.type, pa.BaseExtensionType):
        cells = pa.repeat(pa.scalar(getattr(value, "bytes", value), field.type.storage_type), rows)
        return field.type.wrap_array(cells)
    return pa.repeat(pa.scalar(value, field.type), rows)


def _conformed(cells: pa.Array, field: LakeField) -> pa.Array:
    kind = field.type
    if pa.types.is_struct(kind):
        names = _stored_names(field.children, [*cells.type])
        parts = [
            _conformed(cells.field(names[each.name]), each)
            if each.name in names
            else _repeated(each.default, each, len(cells))
            for each in field.children
        ]
        return pa.StructArray.from_arrays(parts, fields=[*kind], mask=cells.is_null())
    if not any(each.children for each in field.children):
        return cells.cast(kind, safe=not pa.types.is_timestamp(kind))  # Nanoseconds may go.
    cells = pa.concat_arrays([cells])  # Its offsets then start at 0.
    offsets = pa.array(cells.offsets.to_numpy(), pa.int32())
    if pa.types.is_map(kind):
        keys, items = map(_conformed, (cells.keys, cells.items), field.children)
        return pa.MapArray.from_arrays(offsets, keys, items, kind, mask=cells.is_null())
    values = _conformed(cells.values, field.children[0])
    return pa.ListArray.from_arrays(offsets, values, kind, mask=cells.is_null())


def nested_type(kind: pa.DataType, children: Sequence[LakeField]) -> pa.DataType:
    """The same, but without a format's notes on its fields, any of which may be null."""
    if pa.types.is_struct(kind):
        return pa.struct(schema_of(children))
    if pa.types.is_map(kind):
        return pa.map_(*(each.type for each in children))
    return pa.list_(children[0].type) if children else kind


def inner_fields(kind: pa.DataType) -> list[pa.Field]:
    if pa.types.is_map(kind):
        return [kind.key_field, kind.item_field]
    return [kind.field(place) for place in range(kind.num_fields)]
