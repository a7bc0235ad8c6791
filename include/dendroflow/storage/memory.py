"""Folders in this process's memory. fsspec's own `memory://` fails when threads share it."""

import io
import threading
import uuid
from typing import Any

import fsspec

_PROTOCOL = "inmemory"
_FILES: dict[str, bytes] = {}
_LOCK = threading.RLock()  # A finaliser may remove a folder at any moment, in any thread.


def new_memory_uri() -> str:
    return f"{_PROTOCOL}://{uuid.uuid4().hex}"


class InMemoryFileSystem(fsspec.AbstractFileSystem):
    """As in an object store, a folder exists while it holds a file."""

    protocol = _PROTOCOL

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        path, found = self._strip_protocol(path), {}
        for name, content in _below(path).items():
            child = "/".join(name.split("/")[: path.count("/") + 2])
            kind = "file" if child == name else "directory"
            found[child] = {"name": child, "type": kind, "size": len(content) * (child == name)}
        if not found:
            raise FileNotFoundError(path)
        return list(found.values() if detail else found)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        first = self.ls(path)[0]
        return first if first["name"] == path else {"name": path, "type": "directory", "size": 0}

    def mv(self, path1: str, path2: str, **_: Any) -> None:
        with _LOCK:
            _FILES[self._strip_protocol(path2)] = _FILES.pop(self._strip_protocol(path1))

    def rm(self, path: str, **_: Any) -> None:
        with _LOCK:
            for name in _below(self._strip_protocol(path)):
                del _FILES[name]

    rm_file = rm

    def _open(self, path: str, mode: str = "rb", **_: Any) -> io.BytesIO:
        if mode != "rb":
            return _NewFile(path)
        if path not in _FILES:
            raise FileNotFoundError(path)
        return io.BytesIO(_FILES[path])


class _NewFile(io.BytesIO):
    def __init__(self, path: str) -> None:
        self._path = path

    def close(self) -> None:
        if not self.closed:
            with _LOCK:
                _FILES[self._path] = self.getvalue()
        super().close()


def _below(path: str) -> dict[str, bytes]:
    with _LOCK:
        files = _FILES.copy()
    return {name: each for name, each in files.items() if f"{name}/".startswith(f"{path}/")}


fsspec.register_implementation(_PROTOCOL, InMemoryFileSystem)
