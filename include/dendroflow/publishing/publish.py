"""The last step of a night: IDs, the report, a whole new folder, and then one transaction."""

import logging
import time
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from dendroflow.config.table import Night
from dendroflow.errors import InputError
from dendroflow.nightly.model import Model
from dendroflow.nightly.outliers import read_outliers
from dendroflow.nightly.records import Admission, fit_folder, night_of, renumbered
from dendroflow.nightly.results import MANIFEST, REJECTS, Manifest, Result, Share, table_folder
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.publishing.lineage import Tonight
from dendroflow.report.table import render
from dendroflow.reporting.history import History, commit, history, published_folders, withdraw
from dendroflow.storage.findings import read_findings, write_findings
from dendroflow.storage.intake import read_intake, rejects_file
from dendroflow.storage.records import Figure, StageResult
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.storage.tidy import is_still

STAGE = "publish"
log = logging.getLogger(__name__)


class Published(NamedTuple):
    result: Result
    is_new: bool
    """False if this date already had a result of the same input and settings."""
    is_current: bool


def publish(dag_id: str, run_id: str) -> Published:
    folder, started = RunFolder.of(dag_id, run_id), time.perf_counter()
    night, versions = night_of(folder), folder.result("cluster").versions
    if not folder.exists("fit"):
        raise InputError("This run's working files have been cleaned up: run it again from prepare")
    folder.begin(STAGE)
    while not (published := _attempt(night, folder, dag_id, run_id)):
        log.info("Another run of %s published first. Comparing with its result", night.name)
    published.result.copy(REPORT, folder)
    folder.commit(
        StageResult(
            stage=STAGE,
            seconds=time.perf_counter() - started,
            figures=_figures(night, published.result.manifest),
            config=night.model_dump(mode="json"),
            versions=versions,
        )
    )
    _tidy(night, published.result)
    return published


def _attempt(night: Night, folder: RunFolder, dag_id: str, run_id: str) -> Published | None:
    """None if another run got in first, whose IDs this one must then respect."""
    seen = history(night)
    if seen.same_day and _is_repeat(night, folder, Result(seen.same_day).manifest):
        return Published(Result(seen.same_day), is_new=False, is_current=not seen.later)
    is_restart = Admission.read(folder).is_another_table
    result = Result.draft(night.name, night.day)
    try:
        ids = _fill(result, night, folder, History() if is_restart else seen, dag_id, run_id)
    except BaseException:
        result.remove("")
        raise
    next_cluster = max(max(ids) + 1, 0 if is_restart else seen.next_cluster)
    if commit(night, seen, result.uri(), next_cluster, dag_id, run_id):
        return Published(result, is_new=True, is_current=not seen.later)
    result.remove("")
    return None


def _is_repeat(night: Night, folder: RunFolder, published: Manifest) -> bool:
    version = folder.result("cluster").versions["dendroflow"]
    then = published.fingerprint, published.config, published.versions["dendroflow"]
    return then == (read_intake(folder).fingerprint, night.recipe(), version)


def _fill(
    result: Result, night: Night, folder: RunFolder, seen: History, dag_id: str, run_id: str
) -> list[int]:
    """Write every file of the result, and return its clusters' IDs."""
    findings, labels, tree = read_findings(fit_folder(folder))
    tonight, versions = Tonight(folder, labels), folder.result("cluster").versions
    ids, changes, note = tonight.trace(seen)
    names = _names(night, seen)
    for cluster, id_ in zip(findings.clusters, ids, strict=True):
        cluster.id, cluster.name = id_, names.get(id_, "")
    findings.day, findings.seed, findings.versions = night.day, night.seed, versions
    if changes:
        changes.drift, findings.changes = Admission.read(folder).drift, changes
    findings.notes += filter(None, [note])
    clusters = np.array(ids, np.int32)[labels]
    write_findings(folder, findings, clusters, *renumbered(tree, np.array(ids)))

    model, intake = Model.load(fit_folder(folder)).with_ids(ids), tonight.intake
    result.write_text(REPORT, render(folder, run_id))
    write_labels(result, tonight.row_ids, clusters, names, read_outliers(folder))
    write_probabilities(result, folder, tonight.dataset, model)
    folder.copy(rejects_file(), result, REJECTS)
    model.save(result)
    shares = zip(ids, tonight.sizes.tolist(), strict=True)
    manifest = Manifest(
        table=night.name,
        dag_id=dag_id,
        run_id=run_id,
        files=[*result.names(), MANIFEST],
        clusters=[
            Share(id=id_, name=names.get(id_, ""), rows=rows) for id_, rows in sorted(shares)
        ],
        rejected_rows=intake.rows - len(labels),
        config=night.recipe(),
        **findings.model_dump(
            include={"day", "algorithm", "refitted", "notes", "changes", "seed", "versions"}
        ),
        **intake.model_dump(
            include={"source", "fingerprint", "rows", "id_column", "columns", "missing"}
        ),
    )
    result.write_text(MANIFEST, manifest.model_dump_json(indent=1))
    return ids


def _names(night: Night, seen: History) -> dict[int, str]:
    """A name stays with its ID until the settings give another, or an empty one."""
    results = [Result(each) for each in (seen.later, seen.earlier, seen.same_day) if each]
    return {one.id: one.name for each in results for one in each.manifest.clusters} | night.names


def _figures(night: Night, result: Manifest) -> list[Figure]:
    values = {
        "night": int(f"{night.day:%Y%m%d}"),
        "k": len(result.clusters),
        "rows": result.rows,
        "rejected_rows": result.rejected_rows,
        "drift_limit": night.drift_limit,
        "drift": result.changes.drift if result.changes else None,
        "moved_rows": result.changes.moved_rows if result.changes else None,
    }
    return [
        Figure(measure=measure, value=value, dataset=night.name)
        for measure, value in values.items()
        if value is not None
    ] + [
        Figure(measure="cluster_size", value=one.rows, dataset=night.name, k=one.id, index=one.name)
        for one in result.clusters
    ]


def _tidy(night: Night, own: Result) -> None:
    """Remove results past `keep_results`, and what a killed run left half written."""
    published = published_folders(night.name)
    for folder in published[night.keep_results :] if night.keep_results else ():
        if folder != own.uri() and withdraw(night.name, folder):
            Result(folder).remove("")
    parent, known = table_folder(night.name), set(published)
    for draft in (Result(parent.uri(name)) for name in parent.names()):
        # A folder with a manifest may be published in a database that this run does not know.
        is_ours = draft.uri() not in known and Result.is_draft_name(draft.uri().rpartition("/")[2])
        if is_ours and not draft.exists(MANIFEST) and is_still(draft, timedelta(days=1)):
            draft.remove("")
