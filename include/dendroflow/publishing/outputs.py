"""Puts a command's results into the folder that its user named, and replaces only its own."""

import fcntl
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from dendroflow.errors import InputError
from dendroflow.home import make_private_folder
from dendroflow.publishing.results import (
    IN_PARTS,
    LABELS,
    LABELS_CSV,
    MANIFEST,
    PROBABILITIES,
    PROFILES,
    REJECTS,
    Result,
)
from dendroflow.publishing.rules.records import RULES_SQL
from dendroflow.publishing.stored_tables import bytes_of
from dendroflow.publishing.unmarked_outputs import is_unmarked_output
from dendroflow.sources.settings import Source
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import REPORT

TABLES = (LABELS, LABELS_CSV, PROBABILITIES, REJECTS)
RESULT_FILES = (*TABLES, PROFILES, RULES_SQL, MANIFEST, REPORT, "model.json", "model.npz")
_MARKER = ".dendroflow-files"
_FORMAT = 2

Written = dict[str, str | None]
"""The SHA-256 of each file that we wrote. None: its copy was cut off, or format 1 lists it."""


def save_result(result: Result, out: Path) -> None:
    prepare_out(out, RESULT_FILES, [])
    with _in_single_files(result) as whole:
        replace_files(whole, whole.manifest.files, out, RESULT_FILES)


@contextmanager
def _in_single_files(result: Result) -> Iterator[Result]:
    """A copy has one file for each table, even if a cluster wrote it in parts."""
    if result.manifest.format < IN_PARTS:
        yield result
        return
    result.check()
    with TemporaryDirectory(prefix="dendroflow-") as temporary:
        whole = Result(temporary)
        for name in set(result.manifest.files) - {MANIFEST}:
            with whole.create(name) as file:
                file.writelines(bytes_of(result, name))
        whole.seal(result.manifest)
        yield whole


def check_out(out: Path, source: Source, names: Collection[str] = RESULT_FILES) -> None:
    """`prepare_out` for a command that reads `source`, and by default writes a whole result."""
    prepare_out(out, names, [source.path] if source.path else [])


def prepare_out(out: Path, names: Collection[str], inputs: Iterable[str]) -> None:
    """Create `out`, unless writing `names` there would harm a file or change the `inputs`."""
    target = out.resolve()
    if Result.is_draft_name(target.name):
        raise InputError(f"{target} is a published result, which never changes: change --out")
    for read in (Path(each.removeprefix("file://")).resolve() for each in inputs):
        files = (target / name for name in names)
        if read == target or any(file == read or fnmatch(str(file), str(read)) for file in files):
            raise InputError(f"The results in {target} would be taken for the input: change --out")
    check_replaceable(target, names)
    make_private_folder(target)


def check_replaceable(out: Path, names: Iterable[str]) -> None:
    """Refuse if one of these files is there, and is not as an earlier command left it."""
    if not (out / _MARKER).exists():
        return _refuse_others(out, names, {})
    with (out / _MARKER).open() as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
        _refuse_others(out, names, _read(marker))


def replace_files(
    source: Folder, names: Sequence[str], out: Path, outdated: Collection[str] = TABLES
) -> None:
    """Copy the files, and remove those of `outdated` that only an earlier run had.

    Two commands take turns.
    """
    out = out.resolve()
    target = Folder(out)
    with (out / _MARKER).open("a+") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        written = _read(marker)
        _refuse_others(out, names, written)
        for name in {*outdated} - {*names}:
            if _is_ours(out, name, written):
                target.remove(name)
            written.pop(name, None)
        _write(marker, written | dict.fromkeys(names))
        for name in names:
            source.copy(name, target)
        _write(marker, written | {name: _digest(out / name) for name in names})


def _refuse_others(out: Path, names: Iterable[str], written: Written) -> None:
    for name in names:
        file = out / name
        if (file.exists() or file.is_symlink()) and not _is_ours(out, name, written):
            why = "has changed since Dendroflow wrote it"
            why = why if name in written else "is not known to be Dendroflow's own"
            raise InputError(f"{file} {why}, and would be lost. Move it, or name another folder")


def _is_ours(out: Path, name: str, written: Written) -> bool:
    if (out / name).is_symlink() or not (out / name).is_file():
        return False
    if name in written:
        return written[name] is None or written[name] == _digest(out / name)
    return is_unmarked_output(out, name)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _read(marker: IO[str]) -> Written:
    marker.seek(0)
    try:
        match json.loads(marker.read() or "[]"):
            case list(names):
                return dict.fromkeys(names)
            case {"format": version, "files": dict(files)} if version == _FORMAT:
                return files
    except ValueError:
        pass
    raise InputError(f"{marker.name} is damaged, or of a later version: name another folder")


def _write(marker: IO[str], written: Written) -> None:
    marker.truncate(0)
    print(json.dumps({"format": _FORMAT, "files": written}), file=marker, flush=True)
