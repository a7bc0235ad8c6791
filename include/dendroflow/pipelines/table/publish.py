"""The last step of a night: IDs, the report, a whole new folder, and then one transaction."""

import logging
from typing import NamedTuple

from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table import left_draft
from dendroflow.pipelines.table.draft import fill
from dendroflow.pipelines.table.left_draft import Draft
from dendroflow.pipelines.table.planning import baseline_of
from dendroflow.pipelines.table.records import night_of
from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing import registry
from dendroflow.publishing.figures import STAGE, recorded
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.kept_rows import copy_rows, keep_rows
from dendroflow.publishing.results import Result, rows_folder_of
from dendroflow.publishing.retention import prune
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)


class Published(NamedTuple):
    result: Result
    is_new: bool
    """False if this date already had a result of the same input, settings and predecessor."""
    history: History

    @property
    def is_current(self) -> bool:
        return self.history.find(self.result.name) is self.history.current


def publish(dag_id: str, run_id: str) -> Published:
    folder, done = RunFolder.of(dag_id, run_id), list[Published]()
    folder.result("cluster")
    if not folder.exists("fit"):
        raise InputError("This run's working files have been cleaned up: run it again from prepare")

    def stage(night: Night, folder: RunFolder) -> Outcome:
        while not (published := _attempt(night, folder, dag_id, run_id)):
            log.info("Another run of %s published first. Comparing with its result", night.name)
        done.append(published)
        return recorded(published.result, folder)

    run_stage(STAGE, stage, night := night_of(folder), folder)
    prune(night.name, night.keep_results, done[0].result)
    keep_rows(folder, done[0].result, night.keep_rows)
    return done[0]


def commit(result: Result, seen: History) -> History | None:
    """Publish a whole folder, unless the history has changed since `seen` was read."""
    with registry.changing(seen.table) as history:
        if (history.revision, history.last_number) != (seen.revision, seen.last_number):
            return None
        history.add(result.manifest, result.name)
    return history


def _attempt(night: Night, folder: RunFolder, dag_id: str, run_id: str) -> Published | None:
    """None if another run got in first, whose IDs this one must then respect."""
    # This stores even an empty history, so that no draft is ever taken for a lost result.
    with registry.changing(night.name) as seen:
        pass
    baseline, left = _baseline(night, seen), left_draft.take(folder, seen)
    if own := _repeated(night, folder, seen, baseline):
        if left:
            left.result.remove("")
        return Published(seen.result(own), is_new=False, history=seen)
    result, manifest = left or _draft(night, folder, seen, baseline, dag_id, run_id)
    result.seal(manifest)
    if history := commit(result, seen):
        return Published(result, is_new=True, history=history)
    result.remove("")
    return None


def draft_ahead(folder: RunFolder, dag_id: str, run_id: str) -> None:
    """Write the result while a job has the cluster, so that `publish` need only commit it."""
    night = night_of(folder)
    # From its file, since a job may be out of the database's reach.
    seen = registry.read_file(night.name) or History(table=night.name)
    if not _repeated(night, folder, seen, baseline := _baseline(night, seen)):
        draft = _draft(night, folder, seen, baseline, dag_id, run_id)
        if night.keep_rows:
            copy_rows(folder, rows_folder_of(draft.manifest))
        left_draft.leave(folder, draft, seen)


def _baseline(night: Night, seen: History) -> HistoryEntry | None:
    return baseline_of(seen, night.day, may_skip_damaged=night.accept or not night.is_named)


def _draft(
    night: Night,
    folder: RunFolder,
    seen: History,
    baseline: HistoryEntry | None,
    dag_id: str,
    run_id: str,
) -> Draft:
    result, run = Result.draft(night.name, night.day), {"dag_id": dag_id, "run_id": run_id}
    try:
        return Draft(result, fill(result, night, folder, seen, baseline, run))
    except BaseException:
        result.remove("")
        raise


def _repeated(
    night: Night, folder: RunFolder, seen: History, baseline: HistoryEntry | None
) -> HistoryEntry | None:
    own = seen.on(night.day)
    return own if own and _is_repeat(night, folder, seen, own, baseline) else None


def _is_repeat(
    night: Night, folder: RunFolder, seen: History, own: HistoryEntry, baseline: HistoryEntry | None
) -> bool:
    follows_the_same = own is baseline or (
        night.is_named
        and baseline is not None
        and (own.built_on, own.state) == (baseline.original, baseline.state)
    )
    if not follows_the_same or own.fingerprint != read_profile(folder).fingerprint:
        return False
    if (result := seen.result(own)).damage():
        return False
    version, published = folder.result("cluster").versions["dendroflow"], result.manifest
    return (published.config, published.versions["dendroflow"]) == (
        night.result_settings(),
        version,
    )
