"""Folders in which a log says which files hold the table's rows."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from fsspec import AbstractFileSystem

from dendroflow.errors import InputError
from dendroflow.sources import TABLE_FORMATS
from dendroflow.sources.listing import ListedPath, entries, entry_at, real_path, storage_errors

ICEBERG_CATALOG = "iceberg://"
ICEBERG_METADATA = re.compile(r"(v(?P<own>\d+)|(?P<listed>\d+)-.+)(\.gz)?\.metadata\.json(\.gz)?")
_MARKERS = {"_delta_log": "delta", ".hoodie": "hudi", "snapshot/LATEST": "paimon"}
_SINK_LOG = "_spark_metadata"
_SINK_BATCH = re.compile(r"\d+(\.compact)?")


def committed(fs: AbstractFileSystem, paths: Iterable[str]) -> list[str]:
    """The files that are part of their table. Those of a table with versions are refused."""
    above = {path: PurePosixPath(real_path(fs, path)).parents for path in paths}
    logged = {}
    for folder in sorted({each for folders in above.values() for each in folders if each.name}):
        if kind := table_format(fs, str(folder)):
            way = (
                "Give that folder alone as the path, with a filter"
                if kind in TABLE_FORMATS
                else "Use source.table"
            )
            raise InputError(
                f"{folder} is {'an' if kind == 'iceberg' else 'a'} {kind.capitalize()} table, "
                f"whose folder also holds removed and uncommitted rows. {way}"
            )
        if _find(fs, f"{folder}/{_SINK_LOG}"):
            logged[folder] = _logged_names(fs, f"{folder}/{_SINK_LOG}")
    return [
        path
        for path, folders in above.items()
        if all(PurePosixPath(path).name in logged[each] for each in folders if each in logged)
    ]


def table_format(fs: AbstractFileSystem, folder: str) -> str | None:
    for marker, kind in _MARKERS.items():
        if _find(fs, f"{folder}/{marker}"):
            return kind
    metadata = _find(fs, f"{folder}/metadata")
    if not (metadata and metadata.is_folder):
        return None
    is_iceberg = entries(fs, metadata.path, lambda name: bool(ICEBERG_METADATA.fullmatch(name)))
    return "iceberg" if is_iceberg else None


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
