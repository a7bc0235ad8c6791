"""A Delta table. delta-rs replays its log, and its data files are read like any others."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from dendroflow.errors import InputError
from dendroflow.sources.delta_storage import delta_location
from dendroflow.sources.files import File, file_of_table, locate
from dendroflow.sources.filtering import Cells, bound, may_match
from dendroflow.sources.filters import Condition
from dendroflow.sources.lake_splits import (
    LakeField,
    LakeSplit,
    Snapshot,
    column_names,
    inner_fields,
    nested_type,
)
from dendroflow.sources.listing import StorageError, real_path
from dendroflow.sources.row_groups import RowGroups
from dendroflow.storage.table_versions import TableVersion

# Any other may change what the files mean, or which of them count.
_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}


def delta_snapshot(
    location: str, version: TableVersion | int | None, condition: Condition | None
) -> Snapshot:
    folder = locate(location)
    number = version.version if isinstance(version, TableVersion) else version
    at = "" if number is None else f" at version {number}"
    with delta_errors(f"The Delta table {folder.path} cannot be read{at}"):
        uri, options = delta_location(folder)
        return snapshot_of(DeltaTable(uri, number, options), folder, condition)


@contextmanager
def delta_errors(failure: str, fault: type[OSError] = StorageError) -> Iterator[None]:
    """delta-rs raises an OSError for the storage, and else its own or a bare Exception."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, DeltaError | OSError) and type(error) is not Exception:
            raise
        # S3's answer may repeat the key or the token.
        reason = re.sub(r"<(\?xml|Error).*?<Code>(\w+).*", r"\2", " ".join(str(error).split()))
        is_storage = isinstance(error, OSError) or "object store" in reason.lower()
        raise (fault if is_storage else InputError)(f"{failure}: {reason}") from None


def snapshot_of(table: DeltaTable, folder: File, condition: Condition | None) -> Snapshot:
    if unknown := {*(table.protocol().reader_features or ())} - _FEATURES:
        raise DeltaError(f"it uses the feature {min(unknown)}. Read it as source.table")
    about = table.metadata()
    mapping = about.configuration.get("delta.columnMapping.mode", "none").lower()
    fields = [_field(each, mapping) for each in pa.schema(table.schema().to_arrow())]
    # The log gives its files in no fixed order.
    adds = pa.table(table.get_add_actions())
    adds = adds.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    if condition and len(adds):
        condition, values = bound(condition, column_names(fields)), _by_column(adds, "partition")
        adds = adds.filter(may_match(condition, len(adds), values, _bounds(adds, fields)))
    wanted = {"path", "num_records", "partition", "deletion_vector"} & {*adds.column_names}
    listed = adds.select([*wanted]).to_pylist()
    has_vectors = any(add.get("deletion_vector") for add in listed)
    vectors = _deletion_vectors(table, folder) if has_vectors else {}
    files = []
    for add in listed:
        file = file_of_table(folder, unquote(add["path"]))
        deleted = vectors.get(real_path(*file)) if has_vectors else None
        if (vector := add.get("deletion_vector")) and (
            not deleted or len(deleted()) != vector["cardinality"]
        ):
            raise DeltaError(f"the deletion vector of {file.name} is not what the log says")
        rows = RowGroups(None, 0, add["num_records"] or 0)
        files.append(LakeSplit(file, fields, rows, add.get("partition") or {}, vector and deleted))
    version = TableVersion(format="delta", table_id=str(about.id), version=table.version())
    return Snapshot(version, fields, files)


def _field(field: pa.Field, mapping: str) -> LakeField:
    notes = (field.metadata or {}) if mapping != "none" else {}
    name = notes.get(b"delta.columnMapping.physicalName", field.name.encode()).decode()
    id_ = notes.get(b"delta.columnMapping.id") if mapping == "id" else None
    children = [_field(each, mapping) for each in inner_fields(field.type)]
    kind = nested_type(field.type, children)
    return LakeField(field.name, kind, id_ and int(id_), [name], children)


def _by_column(adds: pa.Table, column: str) -> dict[str, Cells]:
    if column not in adds.column_names:
        return {}
    return dict(zip(adds[column].type.names, adds[column].flatten(), strict=True))


def _bounds(adds: pa.Table, fields: Sequence[LakeField]) -> dict[str, tuple[Cells, Cells]]:
    """Not of fractions, whose statistics pass over NaN or are rounded."""
    lows, highs, bounds = _by_column(adds, "min"), _by_column(adds, "max"), {}
    for field in fields:
        name, kind = field.stored_names[0], field.type
        if name not in lows or name not in highs:
            continue
        if pa.types.is_timestamp(kind):  # The log cuts it to milliseconds.
            bounds[field.name] = lows[name], pc.add(highs[name], timedelta(milliseconds=1))
        elif pa.types.is_integer(kind) or pa.types.is_date(kind) or pa.types.is_string(kind):
            bounds[field.name] = lows[name], highs[name]
    return bounds


def _deletion_vectors(table: DeltaTable, folder: File) -> dict[str, Callable[[], np.ndarray]]:
    """By the real path of the data file. Each is packed, since it goes to a task."""
    vectors: dict[str, Callable[[], np.ndarray]] = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for path, is_kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
            packed = zlib.compress(np.packbits(~np.asarray(is_kept.values, bool)).tobytes(), 1)
            file = file_of_table(folder, unquote(path.as_py()))
            vectors[real_path(*file)] = partial(_places, packed)
    return vectors


def _places(packed: bytes) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)))
