"""The last step of a night: IDs, the report, a whole new folder, and then one transaction."""

import logging
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Ints
from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table.lineage import RunLabels
from dendroflow.pipelines.table.planning import baseline_of
from dendroflow.pipelines.table.records import InputCheck, fit_folder, night_of, read_labelled
from dendroflow.pipelines.table.report.page import render
from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing import registry
from dendroflow.publishing.figures import STAGE, recorded
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.results import REJECTS, Manifest, Result
from dendroflow.publishing.retention import prune
from dendroflow.storage.findings import (
    Cluster,
    ClusterTree,
    Findings,
    LevelShares,
    Share,
    read_findings,
)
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
    *ClusterTree.model_fields,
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
    findings, labelled = read_findings(fit_folder(folder)), read_labelled(folder)
    model, versions = TableModel.load(fit_folder(folder)), folder.result("cluster").versions
    tonight = RunLabels(folder, model.hierarchy, labelled.leaves)
    ids, changes, note = tonight.trace(seen, baseline, night)
    model, names, profile = model.with_ids(ids), seen.names_with(night.names), tonight.profile
    _list_clusters(findings, model.hierarchy, tonight.sizes, ids, names)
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
    clusters = np.array(ids, np.int32)[model.hierarchy.published][labelled.leaves]
    result.write_text(REPORT, render(folder, findings, clusters, run["run_id"]))
    write_labels(result, tonight.row_ids, model, labelled, names)
    write_probabilities(result, folder, tonight.dataset, model)
    folder.copy(rejects_file(), result, REJECTS)
    model.save(result)
    manifest = Manifest(
        table=night.name,
        files=[],
        clusters=findings.levels[findings.published_level - 1].clusters,
        rejected_rows=profile.rows - len(clusters),
        config=night.result_settings(),
        built_on=seen.result(built_on).name if built_on else None,
        starts_again=check.is_another_table,
        next_cluster=max(seen.next_cluster, max(ids) + 1),
        **findings.model_dump(include=_FROM_FINDINGS),
        **profile.model_dump(include=_FROM_PROFILE),
        **run,
    )
    result.seal(manifest)


def _list_clusters(
    findings: Findings,
    hierarchy: Hierarchy,
    leaf_sizes: Ints,
    ids: list[int],
    names: dict[int, str],
) -> None:
    def known(figure: float) -> float | None:
        return None if np.isnan(figure) else round(float(figure), 2)

    def shares(clusters: Iterable[int]) -> list[Share]:
        return [every[at] for at in sorted(set(clusters), key=lambda at: ids[at])]

    levels, parents = (
        hierarchy.levels,
        (None if at is None else ids[at] for at in hierarchy.parents),
    )
    every = [
        Share(id=id_, name=names.get(id_, ""), rows=rows, parent=parent)
        for id_, rows, parent in zip(ids, hierarchy.holds @ leaf_sizes, parents, strict=True)
    ]
    findings.levels = [
        LevelShares(
            level=at + 1, clusters=shares(clusters), confidence=known(levels.confidence[at])
        )
        for at, clusters in enumerate(hierarchy.clusters)
    ]
    findings.recommended_level = int(levels.recommended) + 1
    findings.published_level = int(levels.published) + 1
    findings.split = shares(set(range(len(ids))) - set(hierarchy.clusters.flat))
    findings.clusters = [
        Cluster(id=ids[at], name=every[at].name, stability=known(hierarchy.stability(at)))
        for at in np.unique(hierarchy.published)
    ]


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
