"""A result that the `cluster` job has written but for its manifest, and left for `publish`."""

import hashlib
from typing import NamedTuple

from dendroflow.publishing.history import History
from dendroflow.publishing.results import Manifest, Result, table_folder
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record

_FILE = "fit/draft.json"


class Draft(NamedTuple):
    result: Result
    manifest: Manifest


class _Left(Record):
    name: str
    files: list[str]
    manifest: Manifest
    history: str
    """A digest of the one that it follows."""


def leave(run: Folder, draft: Draft, seen: History) -> None:
    result, manifest = draft
    left = _Left(name=result.name, files=result.names(), manifest=manifest, history=_digest(seen))
    run.write_text(_FILE, left.model_dump_json())


def take(run: Folder, seen: History | None) -> Draft | None:
    """It is given once, and only if it is whole and the history is still the one that it saw."""
    if not run.exists(_FILE):
        return None
    left = _Left.model_validate_json(run.read_text(_FILE))
    run.remove(_FILE)
    result = Result(table_folder(left.manifest.table).uri(left.name))
    if seen and left.history == _digest(seen) and result.names() == left.files:
        return Draft(result, left.manifest)
    result.remove("")
    return None


def discard(run: Folder) -> None:
    take(run, None)


def _digest(history: History) -> str:
    return hashlib.sha256(
        history.model_dump_json(exclude={"revision", "written_at"}).encode()
    ).hexdigest()
