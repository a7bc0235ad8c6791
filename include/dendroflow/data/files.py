"""Finds a source's files, on any file system that fsspec knows."""

import hashlib
from pathlib import PurePosixPath
from typing import IO, Literal, NamedTuple

import fsspec

from dendroflow.errors import InputError

Format = Literal["text", "json", "workbook", "parquet"]
_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
# Hidden files, Spark's markers and work in progress, and Excel's lock files.
_NO_DATA = (".", "_", "~")


class File(NamedTuple):
    fs: fsspec.AbstractFileSystem
    path: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def format(self) -> Format | None:
        name = PurePosixPath(self.name.lower())
        name = name.with_suffix("") if name.suffix in (".gz", ".bz2", ".xz") else name
        return _FORMATS.get(name.suffix)

    def open(self) -> IO[bytes]:
        return self.fs.open(self.path, "rb", compression="infer")

    def open_text(self, encoding: str) -> IO[str]:
        return self.fs.open(self.path, "rt", compression="infer", encoding=encoding)

    def sha256(self) -> str:
        with self.fs.open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def find_files(place: str) -> list[File]:
    """The file of this name, else the tables below this folder, else the glob's matches."""
    try:
        fs, path = fsspec.url_to_fs(place)
    except (ImportError, ValueError) as error:
        raise InputError(f"{place} cannot be opened: {error}") from None
    if fs.isfile(path):
        return [File(fs, path)]
    matches = [path] if fs.isdir(path) else sorted(fs.glob(path))
    files = []
    for match in matches:
        if fs.isdir(match):
            files += _tables_below(fs, match)
        elif not PurePosixPath(match).name.startswith(_NO_DATA):
            files.append(File(fs, match))
    if not files:
        raise InputError(f"{place} holds no table" if matches else f"There is no file {place}")
    return list(dict.fromkeys(files))


def _tables_below(fs: fsspec.AbstractFileSystem, folder: str) -> list[File]:
    if fs.exists(f"{folder}/_delta_log"):
        raise InputError(f"{folder} is a Delta table, with old versions' files. Use source.table")

    def is_table(file: File) -> bool:
        steps = PurePosixPath(file.path).relative_to(folder).parts
        is_hidden = any(step.startswith(_NO_DATA) for step in steps)
        return bool(file.format) and not is_hidden and not file.name.lower().startswith("readme")

    return list(filter(is_table, (File(fs, path) for path in sorted(fs.find(folder)))))
