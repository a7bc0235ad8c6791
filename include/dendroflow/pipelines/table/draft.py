"""Writes every file of a result that is yet to be published."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Ints
from dendroflow.errors import InputError
from dendroflow.pipelines.table.lineage import RunLabels
from dendroflow.pipelines.table.records import InputCheck, fit_folder
from dendroflow.pipelines.table.report.description import Outcomes, describe
from dendroflow.pipelines.table.report.page import render
from dendroflow.pipelines.table.report.profiles import as_table
from dendroflow.pipelines.table.settings import Night
from dendroflow.preparation.outcome_columns import outcome_names
from dendroflow.preparation.plan import read_plan
from dendroflow.publishing.files import write_labels
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.labelled_rows import LabelledRows, clusters_of
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.outcomes import outcomes_of_run
from dendroflow.publishing.results import PROFILES, REJECTS, DamagedResult, Manifest, Result
from dendroflow.publishing.rules.fit import rules_of_run
from dendroflow.publishing.rules.records import RULES_SQL
from dendroflow.spark.stored_rows import rows_of_run
from dendroflow.storage.arrays import write_tables
from dendroflow.storage.findings import (
    Cluster,
    ClusterTree,
    Findings,
    LevelShares,
    Share,
    read_findings,
)
from dendroflow.storage.inputs import InputProfile, read_profile, rejects_file
from dendroflow.storage.parts import Parts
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
_EARLIER_NIGHTS = 6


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


def fill(
    result: Result,
    night: Night,
    folder: RunFolder,
    seen: History,
    baseline: HistoryEntry | None,
    run: dict[str, Any],
) -> Manifest:
    """Write all files but the manifest, whose `checksums` are so far those of any parts.

    `seen` and `baseline` are what it follows, and `run` has its `dag_id` and `run_id`.
    """
    check = InputCheck.read(folder)
    if check.is_another_table:
        seen, baseline = History(table=night.name), None
    built_on = _built_on(night, seen, baseline)
    findings, labelled = read_findings(fit_folder(folder)), LabelledRows.load(rows_of_run(folder))
    model, versions = TableModel.load(fit_folder(folder)), folder.result("cluster").versions
    tonight = RunLabels(labelled, model.hierarchy)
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
    clusters = np.array(ids, np.int64)[model.hierarchy.published]
    rules = rules_of_run(labelled, model, night.seed)
    outcomes = _outcomes(night, labelled.table, seen, clusters)
    described = describe(labelled, clusters)._replace(rules=rules, outcomes=outcomes)
    result.write_text(REPORT, render(folder, findings, run["run_id"], described))
    result.write_text(RULES_SQL, rules.sql)
    write_tables(result, PROFILES, [as_table(described.profiles)])
    checksums = write_labels(result, labelled, model, names)
    folder.copy(rejects_file(), result, REJECTS)
    model.save(result)
    return Manifest(
        table=night.name,
        files=[],
        checksums=checksums,
        clusters=findings.levels[findings.published_level - 1].clusters,
        rejected_rows=profile.rows - len(labelled),
        config=night.result_settings(),
        built_on=seen.result(built_on).name if built_on else None,
        starts_again=check.is_another_table,
        next_cluster=max(seen.next_cluster, max(ids) + 1),
        summaries={
            id_: " · ".join(each.text for each in phrases)
            for id_, phrases in described.summaries.items()
        },
        rules=rules,
        outcomes=outcomes.get(night.day, []),
        number_formats=profile.number_formats,
        source_version=profile.version,
        **findings.model_dump(include=_FROM_FINDINGS),
        **profile.model_dump(include=_FROM_PROFILE),
        **run,
    )


def _outcomes(night: Night, table: Parts, seen: History, clusters: Ints) -> Outcomes:
    if not night.outcome:
        return {}
    by_day = {each.day: each for each in seen.standing if each.day < night.day}
    nights: Outcomes = {}
    for day in sorted(by_day)[-_EARLIER_NIGHTS:]:
        with suppress(DamagedResult):
            nights[day] = seen.result(by_day[day]).manifest.outcomes
    plan, labels = read_plan(table.folder), partial(clusters_of, clusters)
    names = outcome_names(night, list(read_profile(table.folder).columns))
    last = next(filter(None, reversed(nights.values())), [])
    tonight = outcomes_of_run(table, labels, names, plan.missing_words, earlier=last)
    return nights | {night.day: tonight}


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
