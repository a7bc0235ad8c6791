"""Reads documents from a folder, a zip archive or a table's column."""

from contextlib import nullcontext
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec import AbstractFileSystem
from fsspec.implementations.zip import ZipFileSystem

from dendroflow.errors import InputError
from dendroflow.sources.files import File, Location, locate, table_format_at
from dendroflow.sources.listing import real_path, storage_errors, walk
from dendroflow.sources.numbers import as_text
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.tables import read_table
from dendroflow.sources.unpacking import decoding, opened

MOST_BYTES = 1_000_000_000
SUFFIXES = (".txt", ".text", ".md", ".rst", "")


class Documents(NamedTuple):
    ids: pa.Array
    texts: list[str]
    notes: list[str]


def read_documents(
    location: Location,
    column: str | None = None,
    id_column: str | None = None,
    encoding: str = "utf-8",
) -> Documents:
    options = ReadOptions.parse({"encoding": encoding})
    file = None if table_format_at(location) else locate(location)
    if not file or not ((is_folder := file.is_folder()) or _is_archive(file)):
        return _from_table(read_table(location, options), column, id_column)
    try:
        if is_folder:
            return _from_files(file.fs, real_path(*file), options.encoding)
        with opened(*file) as archive, decoding():
            return _from_files(ZipFileSystem(archive), "", options.encoding)
    except (InputError, RuntimeError) as error:  # zipfile's error for a password.
        raise InputError(f"{file.name}: {error}") from None


def _is_archive(file: File) -> bool:
    """Not a packed table, such as reviews.csv.zip."""
    return file.packing == ".zip" and (not file.format or file.name.lower().endswith(".txt.zip"))


def _from_files(fs: AbstractFileSystem, root: str, encoding: str) -> Documents:
    sizes = {each.path: each.size for each in walk(fs, root, _is_system_file) if not each.is_folder}
    names = {path: PurePosixPath(path).relative_to(root) for path in sizes}
    shown = [path for path, name in names.items() if name.stem.lower() != "readme"]
    paths = [path for path in shown if names[path].suffix.lower() in SUFFIXES]
    if not paths:
        raise InputError(f"it holds no file that ends in {', '.join(filter(None, SUFFIXES))}")
    _check_size(sum(sizes[path] for path in paths))
    texts = [_text(fs, path, encoding) for path in paths]
    notes = []
    if others := len(shown) - len(paths):
        notes.append(f"Files that are not text, and were left out: {others:,}.")
    if odd := [names[path] for path, text in zip(paths, texts, strict=True) if "\ufffd" in text]:
        notes.append(
            f"Bytes that are not {encoding} were skipped in {len(odd):,} of the files, "
            f"such as {odd[0]}."
        )
    return Documents(pa.array([str(names[path]) for path in paths]), texts, notes)


def _text(fs: AbstractFileSystem, path: str, encoding: str) -> str:
    # Of an archive's member, an OSError may also mean that it is corrupt.
    with nullcontext() if isinstance(fs, ZipFileSystem) else storage_errors(fs, path):
        return fs.cat_file(path).decode(encoding, errors="replace")


def _is_system_file(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) or name in ("_SUCCESS", "_temporary")


def _from_table(table: pa.Table, column: str | None, id_column: str | None) -> Documents:
    for name in filter(None, (column, id_column)):
        if name not in table.column_names:
            raise InputError(f"there is no column {name!r}, only {', '.join(table.column_names)}")

    def spaces(name: str) -> int:
        return pc.sum(pc.count_substring(as_text(table[name]), " ")).as_py() or 0

    column = column or max(table.column_names, key=spaces)
    _check_size(table[column].nbytes)
    ids = table[id_column].combine_chunks() if id_column else pa.array(np.arange(len(table)) + 1)
    texts = as_text(table[column]).fill_null("").to_pylist()
    return Documents(ids, texts, [f"The text is that of the column {column}."])


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"the text takes {size:,} bytes, and the limit is {MOST_BYTES:,}")
