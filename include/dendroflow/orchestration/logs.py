"""Keeps the logs of our own Airflows from growing without end."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 10_000_000
KEEP_DAYS = 30


def rotate(log: Path) -> None:
    """Move a long log's text to `<log>.1`. The file itself stays, for those who append to it."""
    with suppress(FileNotFoundError):
        if log.stat().st_size > MOST_BYTES:
            shutil.copyfile(log, f"{log}.1")
            os.truncate(log, 0)


def remove_old(folder: Path, pattern: str) -> None:
    """Remove the old logs that match, and the subfolders that this empties."""
    oldest = time.time() - KEEP_DAYS * 86_400
    for log in list(folder.glob(pattern)):
        with suppress(OSError):  # Someone else has removed it, or its folder holds more.
            if log.lstat().st_mtime < oldest:
                log.unlink()
                for parent in log.relative_to(folder).parents[:-1]:
                    (folder / parent).rmdir()
