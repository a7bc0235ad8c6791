"""Finds a source's files, and tells tables from the other files beside them."""

import hashlib
import io
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from dendroflow.errors import InputError
from dendroflow.home import inside_data_folders
from dendroflow.sources import FORMATS, SCHEMES, TABLE_FORMATS
from dendroflow.sources.lakes import ICEBERG_CATALOG, ICEBERG_METADATA, committed, table_format
from dendroflow.sources.listing import entries, entry_at, is_hidden, matches, real_path, walk
from dendroflow.sources.unpacking import PACKINGS, opened

log = logging.getLogger(__name__)

Location = str | Path
"""A local path or a URI."""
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
    def format(self) -> str | None:
        """Its key in `FORMATS`."""
        suffix = self._unpacked_name.suffix.lower()
        if self.is_part and not suffix:
            return "text"
        return next((name for name, it in FORMATS.items() if suffix in it.suffixes.split()), None)

    @property
    def is_part(self) -> bool:
        return bool(_PART.match(self.name))

    @property
    def _unpacked_name(self) -> PurePosixPath:
        name = PurePosixPath(self.name)
        return name.with_suffix("") if self.packing else name

    def is_folder(self) -> bool:
        return bool((entry := entry_at(self.fs, self.path)) and entry.is_folder)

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


def locate(location: Location) -> File:
    """The file system and path that a location stands for. Nothing need be there."""
    uri = str(location)
    if "://" not in uri and not uri.startswith("file:"):
        return File(LocalFileSystem(), str(Path(make_path_posix(uri))))
    if code := SCHEMES.get(scheme := uri.partition("://")[0]):
        fsspec.register_implementation(scheme, code, clobber=True)
    try:
        return File(*fsspec.url_to_fs(uri))
    except (ImportError, ValueError) as error:
        raise InputError(f"{uri} cannot be opened: {error}") from None


def table_format_at(location: Location) -> str | None:
    """The key in `TABLE_FORMATS` of the table that the location names as a whole."""
    if str(location).startswith(ICEBERG_CATALOG):
        return "iceberg"
    place = locate(location)
    place.fs.invalidate_cache()  # An earlier listing of an object store would hide new commits.
    if not (entry := entry_at(*place)):
        return None
    if not entry.is_folder:
        return "iceberg" if ICEBERG_METADATA.fullmatch(place.name) else None
    return kind if (kind := table_format(*place)) in TABLE_FORMATS else None


def check_found(location: Location) -> None:
    """Raises unless there is something to read."""
    if not table_format_at(location):
        find_files(location)


def file_of_table(folder: File, path: str) -> File:
    """A file that a table's log names. Like a link, the log may lead only to the data folders."""
    if re.match(r"/|file:|[\w+]+://", path):
        uri = re.sub(r"^s3[an]:", "s3:", re.sub(r"^file:/+", "/", path))
    else:
        uri = f"{_uri(folder)}/{path}"
    root, is_local = _uri(folder), isinstance(folder.fs, LocalFileSystem)
    if is_local and uri.startswith("/"):
        is_inside = Path(uri).resolve().is_relative_to(Path(root).resolve())
    else:
        is_inside = uri.startswith(f"{root}/") and not {"..", "::"} & {
            *re.findall(r"::|[^/:]+", uri)
        }
    if not is_inside:
        try:
            inside_data_folders(uri)
        except InputError:
            raise InputError(
                f"{root} names the file {uri}, which lies outside it. Was the table moved or "
                "copied? If it is meant to read that file, add its folder to DENDROFLOW_DATA"
            ) from None
    return locate(uri)


def _uri(folder: File) -> str:
    is_local = isinstance(folder.fs, LocalFileSystem)
    return (folder.path if is_local else folder.fs.unstrip_protocol(folder.path)).rstrip("/")


def find_files(location: Location) -> list[File]:
    """The file of this name, else the tables below this folder, else the glob's matches."""
    fs, path = locate(location)
    # A last ** stands for its folder.
    path = re.sub(r"(?<=.)/\*\*$", "", path)
    if (named := entry_at(fs, path)) and not named.is_folder:
        return [File(fs, path)]
    if not (found := [named] if named else matches(fs, path)):
        raise InputError(f"There is no file {location}")
    files = []
    for entry in found:
        if entry.is_folder:
            files += tables_below(fs, entry.path, is_named=bool(named))
    matched = committed(fs, (entry.path for entry in found if not entry.is_folder))
    files = sorted([*files, *(File(fs, each) for each in matched)], key=lambda file: file.path)
    if not files:
        raise InputError(f"{location} holds no table")
    return _once_each(files)


def find_tables(location: Location) -> dict[str, str]:
    """Where each table of a folder is, by file name without its suffix. Spark's parts make one."""
    fs, folder = top = locate(location)
    if not top.is_folder():
        raise InputError(f"The data folder {location} is not a folder")
    listed = entries(fs, folder, lambda name: not is_hidden(name))
    paths = committed(fs, (each.path for each in listed if not each.is_folder))
    named = {file: file.stem for file in _tables_among([File(fs, path) for path in paths])}
    for file in (File(fs, each.path) for each in listed if each.is_folder):
        has_parts = entries(fs, file.path, lambda name: name.startswith("part-"))
        if file.format or has_parts or table_format(*file) in TABLE_FORMATS:
            named[file] = file.stem if file.format else file.name
        else:
            log.warning("Not read, since it is a folder without Spark's parts: %s", file.path)
    tables: dict[str, File] = {}
    for file, name in sorted(named.items()):
        if tables.setdefault(name, file) != file:
            raise InputError(f"{tables[name].name} and {file.name} would both be named {name}")
    if not tables:
        raise InputError(f"The data folder {location} holds no table")
    return {name: f"{str(location).removesuffix('/')}/{file.name}" for name, file in tables.items()}


def tables_below(fs: fsspec.AbstractFileSystem, folder: str, is_named: bool = True) -> list[File]:
    below = (each.path for each in walk(fs, folder, is_named=is_named) if not each.is_folder)
    return _once_each(_tables_among([File(fs, path) for path in committed(fs, below)]))


def _tables_among(files: Sequence[File]) -> list[File]:
    """The files of a folder that are read. Rows are never skipped silently."""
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
