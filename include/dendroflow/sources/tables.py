"""Reads tables from files as people save them. Text stays text until it is asked for as numbers."""

from collections.abc import Iterator, Sequence
from pkgutil import resolve_name

import pyarrow as pa

from dendroflow.sources import DATABASES
from dendroflow.sources.file_splits import DEFAULT_OPTIONS, file_splits
from dendroflow.sources.file_splits import format_of as format_of
from dendroflow.sources.file_splits import is_empty_part as is_empty_part
from dendroflow.sources.files import File, Location, find_files
from dendroflow.sources.scans import IsNeeded, Scan, Stream
from dendroflow.sources.settings import ReadOptions, Source
from dendroflow.storage.folder import Folder


def read_table(location: Location, options: ReadOptions = DEFAULT_OPTIONS) -> pa.Table:
    """A file's or folder's rows. All but typed formats give strings, with nulls for empty cells.

    Titles above the header and empty rows and columns are dropped. A column without a name is
    called `column_N`, counting from 1.
    """
    return pa.concat_tables(read_blocks(find_files(location), options))


def open_source(
    source: Source, work: Folder, keeps_gaps: bool = True, columns: IsNeeded | None = None
) -> Scan:
    """Finds the splits of a table's `source`, and reads no rows yet."""
    if source.path:
        return _scan_of(find_files(source.path), source, keeps_gaps)
    key = next(key for key in DATABASES if getattr(source, key))
    return Scan([Stream(resolve_name(DATABASES[key])(getattr(source, key), work))])


def read_source(
    source: Source, work: Folder, keeps_gaps: bool
) -> tuple[list[File], Iterator[pa.Table]]:
    """The files of a table's `source`, if it has any, and its rows."""
    scan = open_source(source, work, keeps_gaps)
    return list(scan.files), scan.blocks()


def read_blocks(
    files: Sequence[File], options: ReadOptions = DEFAULT_OPTIONS, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows of all the files, in blocks of one schema. At least one block comes."""
    yield from _scan_of(files, options, keeps_gaps).blocks()


def _scan_of(files: Sequence[File], options: ReadOptions, keeps_gaps: bool) -> Scan:
    has_nulls = all(format_of(file).gives != "cells" for file in files)
    return Scan(file_splits(files, options, keeps_gaps), files, has_nulls)
