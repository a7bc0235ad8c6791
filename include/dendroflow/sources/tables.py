"""Reads tables from files as people save them. Text stays text until it is asked for as numbers."""

import hashlib
from collections.abc import Iterator, Sequence
from pkgutil import resolve_name

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.extras import naming_extras
from dendroflow.sources import DATABASES, TABLE_FORMATS
from dendroflow.sources.blocks import plain
from dendroflow.sources.file_splits import DEFAULT_OPTIONS, file_splits, format_of
from dendroflow.sources.files import File, Location, find_files, table_format_at
from dendroflow.sources.filtering import narrowed
from dendroflow.sources.header import check_names
from dendroflow.sources.hive import partition_splits, partitions_of
from dendroflow.sources.lake_splits import Snapshot, schema_of
from dendroflow.sources.scans import IsNeeded, NoRows, Scan, Split, Stream
from dendroflow.sources.settings import ReadOptions, Source
from dendroflow.storage.folder import Folder
from dendroflow.storage.table_versions import record_version, recorded_version


def read_table(location: Location, options: ReadOptions = DEFAULT_OPTIONS) -> pa.Table:
    """A file's or folder's rows. All but typed formats give strings, with nulls for empty cells.

    Titles above the header and empty rows and columns are dropped. A column without a name is
    called `column_N`, counting from 1.
    """
    return pa.concat_tables(_open_path(str(location), options).blocks())


def open_source(
    source: Source, work: Folder, keeps_gaps: bool = True, columns: IsNeeded | None = None
) -> Scan:
    """Finds the splits of a table's `source`, and reads no rows yet.

    A Delta or Iceberg table stays at the version at which the run in `work` first opened it.
    Columns that are not needed come as nulls where that saves reading them.
    """
    if source.path:
        return _open_path(source.path, source, work, keeps_gaps, columns)
    key = next(key for key in DATABASES if getattr(source, key))
    narrowing = (source.condition, columns) if source.table else ()
    return Scan([Stream(resolve_name(DATABASES[key])(getattr(source, key), work, *narrowing))])


def read_blocks(
    files: Sequence[File], options: ReadOptions = DEFAULT_OPTIONS, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows of all the files, in blocks of one schema. At least one block comes."""
    yield from Scan(file_splits(files, options, keeps_gaps)).blocks()


def _open_path(
    path: str,
    options: ReadOptions,
    work: Folder | None = None,
    keeps_gaps: bool = False,
    columns: IsNeeded | None = None,
) -> Scan:
    condition = options.condition
    if kind := table_format_at(path):
        return narrowed(_open_snapshot(kind, path, options, work), condition, columns)
    files = find_files(path)
    if options.version is not None:
        raise InputError(f"version: {path} is neither a Delta nor an Iceberg table")
    kinds, partitions = {format_of(file).gives for file in files}, partitions_of(path, files)
    splits: Sequence[Split]
    if partitions[0]:
        splits = partition_splits(files, partitions, options, condition)
    else:
        splits = file_splits(files, options, keeps_gaps and not condition)
    # The same bytes give other rows in another partition, or on another day.
    scan = Scan(splits, [] if condition or partitions[0] else files, "cells" not in kinds)
    return narrowed(scan, condition, columns if kinds == {"typed"} else None)


def _open_snapshot(kind: str, path: str, options: ReadOptions, work: Folder | None) -> Scan:
    recorded = work and recorded_version(work, path)
    if recorded and (recorded.format != kind or options.version not in (None, recorded.version)):
        recorded = None
    with naming_extras():
        read = resolve_name(TABLE_FORMATS[kind])
    snapshot: Snapshot = read(path, recorded or options.version, options.condition)
    version, empty = snapshot.version, plain(schema_of(snapshot.fields).empty_table())
    check_names(empty.column_names)
    if recorded and recorded != version:
        raise InputError(f"{path} was made anew since this run first read it. Start a new run")
    if work and not recorded:
        record_version(work, path, version)
    splits: list[Split] = [split for file in snapshot.files for split in file.in_ranges()]
    rows = version.table_id, version.version, empty.column_names, options.condition
    fingerprint = hashlib.sha256(repr(rows).encode()).hexdigest()
    return Scan(splits or [NoRows(empty.schema)], version=version, fingerprint=fingerprint)
