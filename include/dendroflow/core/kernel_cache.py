"""Keeps compiled kernels on disk, each in a file named for all that it was compiled from.

Numba's own cache looks only at the kernel's own source file, so it misses a change in a function
that the kernel calls. It also fails on import where it cannot write.
"""

import os
import pickle
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from dendroflow.core.kernel_key import kernel_key

MOST_FILES = 400
"""Room for several releases or kinds of processor. The least recently used go first."""

_IS_POSIX = os.name == "posix"
_USER = os.geteuid() if _IS_POSIX else 0


class KernelCache(NullCache):
    """Takes the place of a dispatcher's cache. Whatever goes wrong on disk costs a compilation."""

    def __init__(self, kernel: Any, extensions: Any) -> None:
        """`extensions` is code that the compiler uses although the kernel does not name it."""
        self._kernel, self._extensions = kernel, extensions

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        if path := self._path(sig):
            with suppress(OSError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
                if _is_private(os.fstat(file.fileno())):
                    os.utime(path)
                    return CompileResult._rebuild(target_context, *pickle.load(file))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Such globals are addresses in this process.
        if cres.library.has_dynamic_globals or not (path := self._path(sig)):
            return
        with suppress(OSError):
            handle, unfinished = tempfile.mkstemp(".kernel", dir=path.parent)
            with os.fdopen(handle, "wb") as file:
                file.write(serialize.dumps(cres._reduce()))
            Path(unfinished).replace(path)
            by_use = sorted(path.parent.glob("*.kernel"), key=lambda each: each.stat().st_mtime)
            for stale in by_use[:-MOST_FILES]:
                stale.unlink()

    def _path(self, sig: Any) -> Path | None:
        if not (folder := cache_folder()):
            return None
        processor = self._kernel.targetctx.codegen().magic_tuple()
        key = kernel_key(self._kernel, self._extensions, sig, processor)
        return folder / f"{self._kernel.__name__}-{key}.kernel"


@cache
def cache_folder() -> Path | None:
    """The first that this user can write and no other can, since loading a kernel runs it."""
    for parent in _parents():
        folder = Path(parent, f"dendroflow-kernels-{_USER}").absolute()
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(folder.lstat()) and os.access(folder, os.W_OK):
                return folder
    return None


def _parents() -> Iterator[str | Path]:
    if chosen := config.CACHE_DIR:  # type: ignore[attr-defined]
        yield chosen
    yield Path(__file__).with_name("__pycache__")
    if Path(personal := user_cache_dir()).is_absolute():  # It is not for a user with no home.
        yield personal
    with suppress(FileNotFoundError):
        yield tempfile.gettempdir()


def _is_private(status: os.stat_result) -> bool:
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return not _IS_POSIX or (status.st_uid == _USER and not is_shared)
