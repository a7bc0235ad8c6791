"""A folder at a URI, whose files appear whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dendroflow.home import make_private_folder

# These have no folders, and fsspec's `makedirs` would look for the bucket and try to create it.
_OBJECT_STORES = {"s3", "gs", "abfs", "oss"}


class Folder:
    """A path on a disk, or any URI that fsspec opens.

    Example:
        >>> folder = Folder("work")
        >>> folder.write_text("notes/first.txt", "hello")
        >>> folder.names("notes"), folder.read_text("notes/first.txt")
        (['first.txt'], 'hello')
    """

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        # Other processes write here too, so an object store's listing is never kept.
        self.fs, self._root = fsspec.url_to_fs(os.fspath(uri), use_listings_cache=False)
        self.is_local = isinstance(self.fs, LocalFileSystem)

    def path(self, name: str = "") -> str:
        """The path of `name` on `self.fs`."""
        return f"{self._root}/{name}".rstrip("/")

    def uri(self, name: str = "") -> str:
        return self.fs.unstrip_protocol(self.path(name))

    def exists(self, name: str) -> bool:
        return self.fs.exists(self.path(name))

    def names(self, folder: str = "") -> list[str]:
        """The sorted names inside `folder`, without hidden or half-written files."""
        paths = self.fs.ls(self.path(folder), detail=False) if self.exists(folder) else []
        names = (PurePosixPath(path).name for path in paths)
        return sorted(name for name in names if not name.startswith("."))

    def remove(self, name: str) -> None:
        if self.exists(name):
            self.fs.rm(self.path(name), recursive=True)

    def open(self, name: str) -> IO[bytes]:
        return self.fs.open(self.path(name), "rb")

    def make(self, name: str = "") -> None:
        """Create the folder `name`. On a disk, other users cannot read what is new of it."""
        protocols = [self.fs.protocol] if isinstance(self.fs.protocol, str) else self.fs.protocol
        if self.is_local:
            make_private_folder(Path(self.path(name)))
        elif _OBJECT_STORES.isdisjoint(protocols):
            self.fs.makedirs(self.path(name), exist_ok=True)

    @contextmanager
    def create(self, name: str, is_durable: bool = True) -> Iterator[IO[bytes]]:
        """Stream a file under a hidden name, which Spark and Arrow skip, then move it in place."""
        parent = self.path(name).rpartition("/")[0]
        draft = f"{parent}/.{uuid.uuid4().hex}.tmp"
        self.make(name.rpartition("/")[0])
        try:
            with self.fs.open(draft, "wb") as file:
                yield file
                if self.is_local and is_durable:
                    file.flush()
                    os.fsync(file.fileno())
            self.fs.mv(draft, self.path(name))
        finally:
            if self.fs.exists(draft):
                self.fs.rm_file(draft)

    def copy(self, name: str, target: "Folder", new_name: str | None = None) -> None:
        with self.open(name) as original, target.create(new_name or name) as file:
            copyfileobj(original, file)

    def sha256(self, name: str) -> str:
        with self.fs.open(self.path(name), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def write_text(self, name: str, text: str) -> None:
        with self.create(name) as file:
            file.write(text.encode())

    def read_text(self, name: str) -> str:
        return self.fs.cat_file(self.path(name)).decode()
