"""Knows which runs belong to a live command, so that a killed one's copy of the rows can go."""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dendroflow.home import home, make_private_folder
from dendroflow.storage.runs import RunFolder


@contextmanager
def command_lock(run: RunFolder) -> Iterator[None]:
    """Hold a locked file that names the run. A kill leaves the file, but not the lock."""
    make_private_folder(_locks())
    file = _locks() / f"{uuid.uuid4().hex}.lock"
    with file.open("x") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(run.uri(), end="", file=lock, flush=True)
        try:
            yield
        finally:
            file.unlink()


def killed_runs() -> Iterator[RunFolder]:
    """The runs of killed commands. Each is forgotten once the caller has dealt with it."""
    for file in _locks().glob("*.lock"):
        # The command is alive, or has just ended, or is another user's.
        with (
            suppress(BlockingIOError, FileNotFoundError, PermissionError),
            file.open("r+") as lock,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (uri := lock.read()) and file.exists():
                yield RunFolder(uri)
                file.unlink()


def _locks() -> Path:
    return home() / "commands"
