"""Removes results past `keep_results`, and the folders that killed runs never published."""

from datetime import timedelta

from dendroflow.publishing import registry
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.results import MANIFEST, DamagedResult, Result, table_folder
from dendroflow.storage.tidy import is_idle


def prune(table: str, keep: int | None, own: Result) -> None:
    """`own` is the result that this run has published, which stays even if it is a backfill."""
    with registry.changing(table) as history:
        spared = history.find(own.uri())
        expired = [each for each in _expired(history, keep) if each is not spared] if keep else []
        history.entries = [each for each in history.entries if each not in expired]
    for entry in expired:
        history.result(entry).remove("")
    parent = table_folder(table)
    listed = {each.folder for each in history.entries}
    for name in set(filter(Result.is_draft_name, parent.names())) - listed:
        draft = Result(parent.uri(name))
        if _was_never_listed(draft) and is_idle(draft, timedelta(days=1)):
            draft.remove("")


def _expired(history: History, keep: int) -> list[HistoryEntry]:
    """Those before the last `keep` that stand, and before any that a rebuild would start from."""
    standing = history.standing
    kept = standing[-keep:]
    if kept and kept[0].state == "outdated":
        kept += [each for each in standing[:-keep] if each.state == "published"][-1:]
    if len(standing) < keep:
        return []
    is_older = (
        (lambda each: each.day < kept[0].day)
        if history.is_named
        else (lambda each: each.number < kept[0].number)
    )
    return [each for each in history.entries if is_older(each) and each not in kept]


def _was_never_listed(draft: Result) -> bool:
    """A whole result of format 1 may have been published in a database that is now lost."""
    try:
        return not draft.exists(MANIFEST) or draft.manifest.format > 1
    except DamagedResult:
        return False
