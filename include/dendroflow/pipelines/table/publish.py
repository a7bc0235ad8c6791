"""The last step of a night: IDs, the report, a whole new folder, and then one transaction."""

import logging
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table.lineage import RunLabels
from dendroflow.pipelines.table.planning import baseline_of
from dendroflow.pipelines.table.records import InputCheck, fit_folder, night_of, renumbered
from dendroflow.pipelines.table.report.page import render
from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing import registry
from dendroflow.publishing.figures import STAGE, recorded
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.model.outliers import read_outliers
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.results import REJECTS, Manifest, Result, Share
from dendroflow.publishing.retention import prune
from dendroflow.storage.findings import read_findings, write_findings
from dendroflow.storage.inputs import InputProfile, read_profile, rejects_file
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import REPORT, RunFolder

_FROM_FINDINGS = {
    "day",
    "algorithm",
    "refitted",
    "notes",
    "changes",
    "seed",
    "versions",
    "stale_since",
}
_FROM_PROFILE = {"source", "fingerprint", "content_hash", "rows", "id_column", "columns", "missing"}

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
    baseline = baseline_of(seen, night.day, may_skip_damaged=night.accept or not night.is_named)
    if (own := seen.on(night.day)) and _is_repeat(night, folder, seen, own, baseline):
        return Published(seen.result(own), is_new=False, history=seen)
    result = Result.draft(night.name, night.day)
    try:
        _fill(result, night, folder, seen, baseline, {"dag_id": dag_id, "run_id": run_id})
    except BaseException:
        result.remove("")
        raise
    if history := commit(result, seen):
        return Published(result, is_new=True, history=history)
    result.remove("")
    return None


def _is_repeat(
    night: Night, folder: RunFolder, seen: History, own: HistoryEntry, baseline: HistoryEntry | None
) -> bool:
    follows_the_same = own is baseline or (
        night.is_named
        and baseline is not None
        and (own.built_on, own.state) == (baseline.original, baseline.state)
    )
    if not follows_the_same or (result := seen.result(own)).damage():
        return False
    version, published = folder.result("cluster").versions["dendroflow"], result.manifest
    then = published.fingerprint, published.config, published.versions["dendroflow"]
    return then == (read_profile(folder).fingerprint, night.result_settings(), version)


def _built_on(night: Night, seen: History, baseline: HistoryEntry | None) -> HistoryEntry | None:
    """The baseline, unless the one that the model was fitted from has fallen since."""
    planned = seen.find(night.baseline)
    state = planned and seen.state_of(planned)
    if planned and state == "withdrawn":
        raise InputError(
            f"This run followed the result of {planned.day}, which has since been withdrawn: "
            "run it again from prepare"
        )
    return planned if planned and state == "replaced" and planned.day != night.day else baseline


def _fill(
    result: Result,
    night: Night,
    folder: RunFolder,
    seen: History,
    baseline: HistoryEntry | None,
    run: dict[str, Any],
) -> None:
    """Write every file of the result."""
    check = InputCheck.read(folder)
    if check.is_another_table:
        seen, baseline = History(table=night.name), None
    built_on = _built_on(night, seen, baseline)
    findings, labels, tree = read_findings(fit_folder(folder))
    tonight, versions = RunLabels(folder, labels), folder.result("cluster").versions
    ids, changes, note = tonight.trace(seen, baseline, night)
    names = seen.names_with(night.names)
    for cluster, id_ in zip(findings.clusters, ids, strict=True):
        cluster.id, cluster.name = id_, names.get(id_, "")
    findings.day, findings.seed, findings.versions = night.day, night.seed, versions
    findings.stale_since = _stale_since(seen, night.day, tonight.profile)
    if changes:
        changes.drift, findings.changes = check.drift, changes
    if findings.is_carried_on and changes and not changes.events:
        findings.notes.append(
            "The last result's clusters were carried on, since no others were clearly better."
        )
    if check.is_another_table:
        note = "The source holds another table than last time, so IDs and names start again."
    findings.notes += filter(None, [note, _check_names(night, seen, ids)])
    clusters = np.array(ids, np.int32)[labels]
    write_findings(folder, findings, clusters, *renumbered(tree, np.array(ids)))
    model, profile = TableModel.load(fit_folder(folder)).with_ids(ids), tonight.profile
    result.write_text(REPORT, render(folder, run["run_id"]))
    write_labels(result, tonight.row_ids, clusters, names, read_outliers(folder))
    write_probabilities(result, folder, tonight.dataset, model)
    folder.copy(rejects_file(), result, REJECTS)
    model.save(result)
    shares = zip(ids, tonight.sizes.tolist(), strict=True)
    manifest = Manifest(
        table=night.name,
        files=[],
        clusters=[
            Share(id=id_, name=names.get(id_, ""), rows=rows) for id_, rows in sorted(shares)
        ],
        rejected_rows=profile.rows - len(labels),
        config=night.result_settings(),
        built_on=seen.result(built_on).name if built_on else None,
        starts_again=check.is_another_table,
        next_cluster=max(seen.next_cluster, max(ids) + 1),
        **findings.model_dump(include=_FROM_FINDINGS),
        **profile.model_dump(include=_FROM_PROFILE),
        **run,
    )
    result.seal(manifest)


def _stale_since(seen: History, day: date, profile: InputProfile) -> date | None:
    last = next((each for each in reversed(seen.standing) if each.day < day), None)
    known = {last.fingerprint, last.content_hash} - {""} if last else set()
    if last and known & {profile.fingerprint, profile.content_hash}:
        return last.stale_since or last.day
    return None


def _check_names(night: Night, seen: History, ids: list[int]) -> str | None:
    """Refuse a name for an ID that was never given. A new one for a retired ID gets a note."""
    absent = sorted(night.names.keys() - set(ids))
    if unknown := [each for each in absent if each >= seen.next_cluster]:
        raise InputError(
            f"names: there is no cluster {unknown[0]}. The clusters are "
            f"{', '.join(map(str, sorted(ids)))}. Nothing was published."
        )
    idle = [
        f"{night.names[each]!r} ({each})"
        for each in absent
        if night.names[each] != seen.names.get(each, "")
    ]
    return f"These names are for clusters that have ended: {', '.join(idle)}." if idle else None
