"""Puts a command's results into the folder that its user named."""

import fcntl
import json
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from dendroflow.config.source import Source
from dendroflow.errors import InputError
from dendroflow.nightly.results import LABELS, LABELS_CSV, PROBABILITIES, REJECTS, Result
from dendroflow.storage.folder import Folder

_TABLES = (LABELS, LABELS_CSV, PROBABILITIES, REJECTS)
_WRITTEN = ".dendroflow-files"


def place_of(text: str) -> str:
    """A path, glob or URI from the command line, as any working directory would find it."""
    return text if "://" in text else str(Path(text).expanduser().absolute())


def check_out(out: Path, source: Source) -> None:
    """Refuse now a folder that is unusable, or whose files are the input's."""
    target, read = out.resolve(), Path(source.path or "/").resolve()
    if read == target or any(fnmatch(str(target / name), str(read)) for name in _TABLES):
        raise InputError(f"The results in {target} would be taken for the input: change --out")
    if Result.is_draft_name(target.name):
        raise InputError(f"{target} is a published result, which never changes: change --out")
    target.mkdir(parents=True, exist_ok=True)


def replace_files(source: Folder, names: Sequence[str], out: Path) -> None:
    """Copy the files, and remove those that only an earlier run had. Two commands take turns."""
    target = Folder(out.resolve())
    with (out / _WRITTEN).open("a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.seek(0)
        for name in {*json.loads(record.read() or "[]")} & {*_TABLES} - {*names}:
            target.remove(name)
        record.truncate(0)
        print(json.dumps(list(names)), file=record, flush=True)
        for name in names:
            source.copy(name, target)
