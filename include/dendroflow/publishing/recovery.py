"""Builds a table's history from its results' own folders, where no file of it can be read."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.results import MANIFEST, DamagedResult, Manifest, Result, table_folder

_NEVER = datetime.min.replace(tzinfo=UTC)


def recover(table: str, rows: list[dict[str, Any]], next_cluster: int) -> History:
    """`rows` and `next_cluster` are what the database has of the table, which may be nothing."""
    history, parent = History(table=table, next_cluster=next_cluster), table_folder(table)
    listed = [HistoryEntry.model_validate(row | {"state": "published"}) for row in rows]
    for entry in listed:
        entry.published_at = entry.published_at.replace(tzinfo=entry.published_at.tzinfo or UTC)
        if parent.exists(name := entry.folder.rpartition("/")[2]):
            entry.folder = name
    for entry in [*listed, *_unlisted(table, listed)]:
        _replay(history, entry)
    for row in rows:
        if row["state"] == "withdrawn" and (withdrawn := history.find(row["folder"])):
            history.withdraw(withdrawn)
    for entry in history.standing:
        history.names |= {id_: each.name for id_, each in entry.every_cluster.items()}
    return history


def _unlisted(table: str, listed: list[HistoryEntry]) -> Iterator[HistoryEntry]:
    """The results that were written after the database's last, oldest first."""
    parent = table_folder(table)
    since = max((each.published_at for each in listed), default=_NEVER)
    names = set(filter(Result.is_draft_name, parent.names())) - {each.folder for each in listed}
    written = {name: _written_at(Result(parent.uri(name))) for name in names}
    later = sorted((moment, name) for name, moment in written.items() if moment > since)
    first = max((each.number for each in listed), default=0) + 1
    for number, (moment, name) in enumerate(later, first):
        day = date.fromisoformat(name[:10])
        yield HistoryEntry(number=number, day=day, folder=name, published_at=moment)


def _written_at(result: Result) -> datetime:
    with suppress(DamagedResult):
        return result.manifest.written_at
    return result.fs.modified(result.path(MANIFEST)) if result.exists(MANIFEST) else _NEVER


def _replay(history: History, entry: HistoryEntry) -> None:
    try:
        manifest = history.result(entry).manifest
    except DamagedResult:
        _replay_damaged(history, entry)
        return
    history.add(_with_lineage(history, manifest), entry.folder, entry.number)


def _with_lineage(history: History, manifest: Manifest) -> Manifest:
    """A result of format 1 does not name the one that it followed, but gives its date."""
    if manifest.format > 1:
        return manifest
    if not manifest.changes:
        return manifest.model_copy(update={"starts_again": not history.is_named})
    since, before = manifest.changes.since, history.predecessors(manifest.day)
    base = next((each.folder for each in before if each.day == since), None)
    used = max(manifest.changes.sizes_before, default=-1) + 1
    return manifest.model_copy(update={"built_on": base, "next_cluster": used})


def _replay_damaged(history: History, entry: HistoryEntry) -> None:
    """It stays in the history, to be named, withdrawn or run again."""
    if history.is_named and (rerun := history.on(entry.day)):
        rerun.state = "replaced"
    entry.original = history.last_number = entry.number
    history.entries.append(entry)
    with suppress(DamagedResult):
        ids = history.result(entry).salvaged().model.metadata.ids
        history.next_cluster = max(history.next_cluster, max(ids) + 1)
