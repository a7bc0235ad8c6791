"""An Iceberg table. PyIceberg plans the scan, and its data files are read like any others."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import expressions
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent
from pyiceberg.schema import Schema
from pyiceberg.table import DataScan, FileScanTask, StaticTable
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.name_mapping import MappedField
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.transforms import IdentityTransform

from dendroflow.errors import InputError
from dendroflow.sources.files import File
from dendroflow.sources.filtering import bound, typed_value
from dendroflow.sources.filters import ColumnTest, Condition
from dendroflow.sources.iceberg_metadata import FsspecIO, iceberg_errors, load_table
from dendroflow.sources.lake_splits import (
    LakeField,
    LakeSplit,
    Snapshot,
    column_names,
    inner_fields,
    nested_type,
)
from dendroflow.sources.row_groups import RowGroups, open_parquet, read_row_groups
from dendroflow.storage.table_versions import TableVersion

_PREDICATES: dict[str, Any] = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    "<=": expressions.LessThanOrEqual,
    ">": expressions.GreaterThan,
    ">=": expressions.GreaterThanOrEqual,
}
_OTHER_WAYS = "Compact it with rewrite_data_files, or read it as source.table"


def iceberg_snapshot(
    location: str, version: TableVersion | int | None, condition: Condition | None
) -> Snapshot:
    with iceberg_errors(location):
        is_recorded = isinstance(version, TableVersion)
        table, io, current = load_table(location, version if is_recorded else None)  # type: ignore[arg-type]
        wanted = version.version if isinstance(version, TableVersion) else version
        if wanted is not None and wanted != current.version and not table.snapshot_by_id(wanted):
            raise InputError(f"it has no snapshot {wanted}. Has it expired?")
        # An earlier snapshot has the columns of its own time.
        scan = table.scan(snapshot_id=None if wanted in (None, current.version) else wanted)
        schema = scan.projection()
        names = table.name_mapping()
        fields = [_field(each, schema, names or ()) for each in schema_to_pyarrow(schema)]
        _refuse_equality_deletes(scan)
        if condition:
            scan = scan.filter(_pruning(bound(condition, column_names(fields)), fields, table))
        tasks = sorted(scan.plan_files(), key=lambda task: task.file.file_path)
        files = [_split(task, table, io, fields) for task in tasks]
    read = current if wanted is None else current.model_copy(update={"version": wanted})
    return Snapshot(read, fields, files)


def _field(field: pa.Field, schema: Schema, mapping: Iterable[MappedField]) -> LakeField:
    id_ = int(field.metadata[b"PARQUET:field_id"])
    mapped = next((each for each in mapping if each.field_id == id_), MappedField(names=[]))
    children = [_field(each, schema, mapped.fields) for each in inner_fields(field.type)]
    kind, default = nested_type(field.type, children), schema.find_field(id_).initial_default
    return LakeField(field.name, kind, id_, mapped.names, children, default)


def _refuse_equality_deletes(scan: DataScan) -> None:
    """Before any filter, by which PyIceberg may pass over one that applies."""
    snapshot = scan.snapshot()
    for manifest in snapshot.manifests(scan.io) if snapshot else ():
        if manifest.content == ManifestContent.DELETES:
            kinds = {each.data_file.content for each in manifest.fetch_manifest_entry(scan.io)}
            if DataFileContent.EQUALITY_DELETES in kinds:
                raise InputError(f"it has equality deletes, which PyIceberg lacks. {_OTHER_WAYS}")


def _pruning(
    condition: Condition, fields: Sequence[LakeField], table: StaticTable
) -> expressions.BooleanExpression:
    """True of all rows that pass the filter, and maybe of more."""
    if not isinstance(condition, ColumnTest):
        parts = [_pruning(part, fields, table) for part in condition.parts]
        join: Any = expressions.And if condition.operator == "AND" else expressions.Or
        return join(*parts)
    # PyIceberg looks names up in the latest schema.
    latest = {each.field_id: each.name for each in table.schema().fields}
    field = next((each for each in fields if each.name == condition.column), None)
    if (
        not field
        or latest.get(field.id or 0) != field.name
        or condition.operator not in _PREDICATES
    ):
        return expressions.AlwaysTrue()
    kind = pa.string() if pa.types.is_large_string(field.type) else field.type
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return expressions.AlwaysTrue()
    value = typed_value(condition, kind)
    is_exact = isinstance(value, str) if pa.types.is_string(kind) else not isinstance(value, float)
    if not is_exact or pa.types.is_decimal(kind) or getattr(kind, "unit", "us") != "us":
        return expressions.AlwaysTrue()
    return _PREDICATES[condition.operator](field.name, value)


def _split(
    task: FileScanTask, table: StaticTable, io: FsspecIO, fields: Sequence[LakeField]
) -> LakeSplit:
    data = task.file
    for each in (data, *task.delete_files):
        if each.file_format not in (FileFormat.PARQUET, FileFormat.PUFFIN):
            raise InputError(f"it has {each.file_format.value} files. Read it as source.table")
    deletes = [(io.file(each.file_path), each.file_format.value) for each in task.delete_files]
    deleted = partial(_deleted_places, data.file_path, deletes) if deletes else None
    rows = RowGroups(None, 0, data.record_count)
    constants = _partition_values(data, table, fields)
    return LakeSplit(io.file(data.file_path), fields, rows, constants, deleted)


def _partition_values(
    data: DataFile, table: StaticTable, fields: Sequence[LakeField]
) -> dict[str, Any]:
    """A file that came from a Hive table does not hold them."""
    names = {each.id: each.name for each in fields}
    return {
        names[each.source_id]: data.partition[place]
        for place, each in enumerate(table.specs()[data.spec_id].fields)
        if isinstance(each.transform, IdentityTransform) and each.source_id in names
    }


def _deleted_places(data_file: str, deletes: Sequence[tuple[File, str]]) -> np.ndarray:
    places = [np.zeros(0, int)]
    for file, kind in deletes:
        if kind == FileFormat.PUFFIN.value:
            with file.open() as stream:
                vectors = deletion_vectors_from_puffin_file(PuffinFile(stream.read()))
            own = (each for each in vectors if each.referenced_data_file == data_file)
            places += [np.asarray(each.to_vector(), int) for each in own]
            continue
        with open_parquet(file) as parquet:
            for rows in read_row_groups(parquet, None, ("file_path", "pos")):
                places.append(rows.filter(pc.field("file_path") == data_file)["pos"].to_numpy())
    return np.concatenate(places)
