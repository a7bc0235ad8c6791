"""Folders in which a log says which files hold the table's rows."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from fsspec import AbstractFileSystem

from dendroflow.errors import InputError
from dendroflow.sources.listing import ListedPath, entries, entry_at, real_path, storage_errors

_MARKERS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "snapshot/LATEST": "a Paimon"}
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-.+)(\.gz)?\.metadata\.json(\.gz)?")
_SINK_LOG = "_spark_metadata"
_SINK_BATCH = re.compile(r"\d+(\.compact)?")


def committed(fs: AbstractFileSystem, paths: Iterable[str]) -> list[str]:
    """The files that are part of their table. Those of a table with old versions are refused."""
    above = {path: PurePosixPath(real_path(fs, path)).parents for path in paths}
    logged = {}
    for folder in sorted({each for folders in above.values() for each in folders if each.name}):
        if kind := _table_format(fs, str(folder)):
            raise InputError(
                f"{folder} is {kind} table, whose folder also holds removed and uncommitted rows. "
                "Use source.table"
            )
        if _find(fs, f"{folder}/{_SINK_LOG}"):
            logged[folder] = _logged_names(fs, f"{folder}/{_SINK_LOG}")
    return [
        path
        for path, folders in above.items()
        if all(PurePosixPath(path).name in logged[each] for each in folders if each in logged)
    ]


def _table_format(fs: AbstractFileSystem, folder: str) -> str | None:
    for marker, kind in _MARKERS.items():
        if _find(fs, f"{folder}/{marker}"):
            return kind
    metadata = _find(fs, f"{folder}/metadata")
    if not (metadata and metadata.is_folder):
        return None
    is_iceberg = entries(fs, metadata.path, lambda name: bool(_ICEBERG_METADATA.fullmatch(name)))
    return "an Iceberg" if is_iceberg else None


def _logged_names(fs: AbstractFileSystem, log: str) -> set[str]:
    """The files that Spark's streaming sink committed. A batch has a version, then one a line."""
    names: set[str] = set()
    for batch in entries(fs, log, lambda name: bool(_SINK_BATCH.fullmatch(name))):
        with storage_errors(fs, batch.path):
            lines = fs.cat_file(batch.path).splitlines()[1:]
        try:
            names.update(PurePosixPath(json.loads(line)["path"]).name for line in lines)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{batch.path} is no log of Spark's streaming sink") from None
    return names


def _find(fs: AbstractFileSystem, path: str) -> ListedPath | None:
    """A role that is limited to a prefix may not look above it."""
    try:
        return entry_at(fs, path)
    except (InputError, OSError) as error:
        if isinstance(error.__cause__, PermissionError):
            return None
        raise
