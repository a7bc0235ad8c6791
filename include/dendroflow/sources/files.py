"""Finds a source's files, and tells tables from the other files beside them."""

import hashlib
import io
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Literal, NamedTuple

import fsspec

from dendroflow.errors import InputError
from dendroflow.sources.lakes import committed
from dendroflow.sources.listing import entry_at, matches, real_path, walk
from dendroflow.sources.unpacking import PACKINGS, opened

log = logging.getLogger(__name__)

Format = Literal["text", "json", "workbook", "parquet"]
_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
# Files that may well hold rows, but that a folder is not read for.
_OTHER_DATA = re.compile(
    r"\.(orc|avro|feather|arrow|sav|dta|sas7bdat|rds|tab|psv"
    r"|7z|rar|tar|tgz|snappy|deflate|br|lzo|gzip|zstd|z)$"
)
# What a task of Spark, Hadoop or Hive writes.
_PART = re.compile(r"part-([mr]-)?\d+|\d{6}_\d+")
_NAMED = 5


class File(NamedTuple):
    fs: fsspec.AbstractFileSystem
    path: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def packing(self) -> str | None:
        suffix = PurePosixPath(self.name.lower()).suffix
        return suffix if suffix in PACKINGS else None

    @property
    def stem(self) -> str:
        """The name without the suffixes of its format and packing."""
        return self._unpacked_name.stem

    @property
    def format(self) -> Format | None:
        suffix = self._unpacked_name.suffix.lower()
        return "text" if self.is_part and not suffix else _FORMATS.get(suffix)

    @property
    def is_part(self) -> bool:
        return bool(_PART.match(self.name))

    @property
    def _unpacked_name(self) -> PurePosixPath:
        name = PurePosixPath(self.name)
        return name.with_suffix("") if self.packing else name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes, seekable."""
        with opened(self.fs, self.path, self.packing) as content:
            if content.seekable():
                yield content
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(content, copy)
                copy.seek(0)
                yield copy

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        with opened(self.fs, self.path, self.packing) as content:
            yield io.TextIOWrapper(content, "utf-8-sig" if encoding == "utf-8" else encoding)

    def sha256(self) -> str:
        with opened(self.fs, self.path) as content:
            return hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]


def find_files(place: str) -> list[File]:
    """The file of this name, else the tables below this folder, else the glob's matches."""
    try:
        fs, path = fsspec.url_to_fs(place)
    except (ImportError, ValueError) as error:
        raise InputError(f"{place} cannot be opened: {error}") from None
    return files_at(fs, path, place)


def files_at(fs: fsspec.AbstractFileSystem, path: str, title: str | None = None) -> list[File]:
    # A last ** stands for its folder.
    path = re.sub(r"(?<=.)/\*\*$", "", path)
    if (named := entry_at(fs, path)) and not named.is_folder:
        return [File(fs, path)]
    if not (found := [named] if named else matches(fs, path)):
        raise InputError(f"There is no file {title or path}")
    files = []
    for entry in found:
        if entry.is_folder:
            files += tables_below(fs, entry.path, is_named=bool(named))
    matched = committed(fs, (entry.path for entry in found if not entry.is_folder))
    files = sorted([*files, *(File(fs, each) for each in matched)], key=lambda file: file.path)
    if not files:
        raise InputError(f"{title or path} holds no table")
    return _once_each(files)


def tables_below(fs: fsspec.AbstractFileSystem, folder: str, is_named: bool = True) -> list[File]:
    below = (each.path for each in walk(fs, folder, is_named=is_named) if not each.is_folder)
    return _once_each(tables_among([File(fs, path) for path in committed(fs, below)]))


def tables_among(files: Sequence[File]) -> list[File]:
    """The files of a folder that are read. Rows are never passed over without a word."""
    files = [file for file in files if not file.name.lower().startswith("readme")]
    others = [file for file in files if not file.format]
    if unread := [file for file in others if file.packing or _OTHER_DATA.search(file.name.lower())]:
        raise InputError(
            f"No reader takes {_some(unread)}. Convert what holds rows, and move the rest away"
        )
    if others:
        log.warning("Not read, since the name is no table's: %s", _some(others))
    return [file for file in files if file.format]


def _once_each(files: Sequence[File]) -> list[File]:
    """A file that links lead to counts once, by its own name if that is among them."""
    chosen: dict[str, File] = {}
    for file in files:
        real = real_path(file.fs, file.path)
        if real == file.path or real not in chosen:
            chosen[real] = file
    return list(chosen.values())


def _some(files: Sequence[File]) -> str:
    more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return ", ".join(file.path for file in files[:_NAMED]) + more
