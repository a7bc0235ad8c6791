"""Lists folders and globs on any file system that fsspec knows.

fsspec's own `find`, `glob` and `isfile` silently skip errors and linked folders.
"""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import PurePosixPath
from typing import NamedTuple

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dendroflow.errors import InputError

OUTPUT_MARKER = ".dendroflow-files"


class StorageError(OSError):
    """The storage failed, and not the data. A retry may succeed."""


class ListedPath(NamedTuple):
    path: str
    is_folder: bool
    size: int = 0
    is_link: bool = False

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


@contextmanager
def storage_errors(fs: AbstractFileSystem, path: str) -> Iterator[None]:
    """Names the path. Local rights stay as they are, whereas remote credentials are renewed."""
    try:
        yield
    except OSError as error:
        is_final = isinstance(error, PermissionError) and isinstance(fs, LocalFileSystem)
        fault = InputError if is_final else StorageError
        raise fault(f"{path} cannot be read: {error.strerror or error}") from error


def is_hidden(name: str) -> bool:
    """Hidden files, Spark's and Hadoop's markers and work in progress, and Excel's lock files."""
    is_marker = name.startswith("_") and "=" not in name  # As in Spark, _day=1 is a partition.
    return is_marker or name.startswith((".", "~")) or name.endswith(("._COPYING_", "_$folder$"))


def real_path(fs: AbstractFileSystem, path: str) -> str:
    return os.path.realpath(path) if isinstance(fs, LocalFileSystem) else path


def entry_at(fs: AbstractFileSystem, path: str) -> ListedPath | None:
    """The file or folder of exactly this name, through any link."""
    with storage_errors(fs, path):
        try:
            about = fs.info(path)
        except (FileNotFoundError, NotADirectoryError) as error:
            # Over HTTP, fsspec reports every failure as a missing file.
            cause = error.__cause__
            status = getattr(cause, "status", 0)
            if status >= 500 or status == 429 or (cause and getattr(cause, "errno", 0)):
                raise OSError(str(cause)) from cause
            return None
    return ListedPath(
        path, about["type"] == "directory", about["size"] or 0, bool(about.get("islink"))
    )


def entries(
    fs: AbstractFileSystem, folder: str, is_wanted: Callable[[str], bool], is_named: bool = True
) -> list[ListedPath]:
    """What the folder holds, but for our own output, unless the user named this folder."""
    with storage_errors(fs, folder):
        listed = {each["name"].rstrip("/"): each for each in fs.ls(folder, detail=True)}
    listed.pop(folder.rstrip("/"), None)  # An object store may list a folder within itself.
    if not is_named and f"{folder}/{OUTPUT_MARKER}" in listed:
        for name in _own_output(fs, folder):
            listed.pop(f"{folder}/{name.partition('/')[0]}", None)
    found = []
    for path, about in sorted(listed.items()):
        if not is_wanted(PurePosixPath(path).name):
            continue
        if not about.get("islink"):
            found.append(ListedPath(path, about["type"] == "directory", about["size"] or 0))
        elif os.path.lexists(real_path(fs, path)) and (target := entry_at(fs, path)):
            found.append(target)
        else:
            raise InputError(f"{path} is a link that leads nowhere")
    return found


def _own_output(fs: AbstractFileSystem, folder: str) -> list[str]:
    """The files that a command wrote there. Format 1 of the marker is a bare list of them."""
    with storage_errors(fs, folder):
        text = fs.cat_file(f"{folder}/{OUTPUT_MARKER}")
    try:
        written = json.loads(text or "[]")
        return list(written if isinstance(written, list) else written["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder}/{OUTPUT_MARKER} is damaged: remove that folder") from None


def walk(
    fs: AbstractFileSystem,
    root: str,
    is_skipped: Callable[[str], bool] = is_hidden,
    is_named: bool = True,
) -> list[ListedPath]:
    """Everything below a folder. Each folder is entered once, by its own name if it has one here.

    So a link back to a folder above it ends there.
    """
    found: list[ListedPath] = []
    waiting, entered, top = deque([root]), set(), real_path(fs, root)
    while waiting:
        folder = waiting.popleft()
        real = real_path(fs, folder)
        if real in entered or (top.startswith(f"{real.rstrip('/')}/") and folder != root):
            continue
        entered.add(real)
        for entry in entries(fs, folder, lambda n: not is_skipped(n), is_named and folder == root):
            found.append(entry)
            if entry.is_folder:
                (waiting.append if entry.is_link else waiting.appendleft)(entry.path)
    return sorted(found)


def matches(fs: AbstractFileSystem, pattern: str) -> list[ListedPath]:
    """What a glob matches. A wildcard stands for no hidden name, and for none of our output."""
    steps = pattern.split("/")
    fixed = next((place for place, step in enumerate(steps) if has_magic(step)), len(steps))
    root = "/".join(steps[:fixed]) or fs.root_marker
    if fixed == len(steps) or not (top := entry_at(fs, root)):
        return []
    found = [top]
    for step in steps[fixed:]:
        folders = [each.path for each in found if each.is_folder]
        found = [match for each in folders for match in _step(fs, each, step, each == root)]
    return sorted(set(found))


def _step(fs: AbstractFileSystem, folder: str, step: str, is_named: bool) -> list[ListedPath]:
    if step == "**":
        below = walk(fs, folder, is_named=is_named)
        return [ListedPath(folder, True), *(each for each in below if each.is_folder)]

    def fits(name: str) -> bool:
        return fnmatchcase(name, step) and (is_hidden(step) or not is_hidden(name))

    return entries(fs, folder, fits, is_named)
