"""A nightly table's cluster stage: fits a model or keeps the saved one, and labels every row."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.choice.evaluation import repeatably
from dendroflow.core.choice.previous import PreviousClusters
from dendroflow.core.models import ClusterModel
from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Floats
from dendroflow.pipelines.table import left_draft
from dendroflow.pipelines.table.choice import ClusterDecision, decide, describe, for_columns
from dendroflow.pipelines.table.gates import checks
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.pipelines.table.levels import Earlier, from_earlier, from_levels, has_same_clusters
from dendroflow.pipelines.table.named_algorithm import (
    CANDIDATE_ROWS,
    asks_mllib,
    fit_named_algorithm,
    mllib_candidates,
)
from dendroflow.pipelines.table.records import (
    InputCheck,
    fit_folder,
    read_reference,
)
from dendroflow.pipelines.table.sample import Sample
from dendroflow.pipelines.table.second_look import rare_groups, with_groups, without_groups
from dendroflow.pipelines.table.selection import level_of, with_splits
from dendroflow.pipelines.table.settings import Night
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.features import store_features
from dendroflow.preparation.plan import read_plan
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.model.drift import DriftHistogram
from dendroflow.publishing.model.table_model import (
    ClusterBounds,
    ModelMetadata,
    TableModel,
)
from dendroflow.publishing.results import Result
from dendroflow.spark.stored_rows import rows_of_run
from dendroflow.storage.findings import Findings, write_findings
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Parts
from dendroflow.storage.records import DataSet, Fit, Outcome
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.selection import Selection


class _Fitted(NamedTuple):
    model: TableModel
    findings: Findings
    sample: Floats = np.empty(0)
    """The features that it was fitted on tonight, if it was."""
    micro_clusters: int | None = None


def run(night: Night, folder: RunFolder) -> Outcome:
    (dataset,), check, started = folder.datasets(), InputCheck.read(folder), time.perf_counter()
    night = for_columns(night, read_plan(folder))
    before = Result(night.baseline) if night.baseline else None
    earlier = before.model if before and check.drift is not None else None
    stands = before is not None and earlier is not None and _fits_settings(night, before)
    selection = Selection().after(night.requested) if check.is_another_table else night.selection
    left_draft.discard(folder)
    with repeatably():
        if before and earlier and stands and _needs_no_fit(night, folder, before):
            fitted = _saved(night, earlier)
        else:
            fitted = _fit(
                night, folder, Sample(folder), earlier and without_groups(earlier), stands
            )
        model, labelled = _label(night, rows_of_run(folder), fitted, selection)
    findings, hierarchy = fitted.findings, model.hierarchy
    if before and check.is_gated and before.manifest.selection == selection:
        sizes = np.bincount(hierarchy.published, labelled.sizes)
        checks.check_collapse(night, before.manifest, sizes[sizes > 0].tolist())
    findings.selection = selection
    if len(night.ks) == 1 and (k := model.predictor.k) < night.ks[0]:
        findings.notes.append(f"k is pinned at {night.k}, but only {k} clusters have rows.")
    if selection.level not in ("recommended", level := hierarchy.levels.published + 1):
        findings.notes.append(
            f"There is no level {selection.level} now, so level {level} stands in."
        )
    numbers = list(range(len(hierarchy.holds)))
    replace(model, reference=read_reference(folder)).with_ids(numbers).save(fit_folder(folder))
    labelled.save()
    write_findings(fit_folder(folder), findings)
    fit = Fit(
        algorithm=findings.algorithm,
        dataset=night.name,
        rows=dataset.rows,
        seconds=time.perf_counter() - started,
        details={"summarised_as": fitted.micro_clusters} if fitted.micro_clusters else {},
    )
    return Outcome(fits=[fit] if findings.refitted else [])


def _label(
    night: Night, table: Parts, fitted: _Fitted, selection: Selection
) -> tuple[TableModel, LabelledRows]:
    """The model as it is published, in which every cluster has rows, and its labels."""

    def published(model: TableModel) -> TableModel:
        hierarchy = model.hierarchy.publishing(level_of(night, selection, model.hierarchy))
        return replace(model, hierarchy=hierarchy if selection.split else hierarchy.trimmed())

    labelled = label_rows(table, model := published(fitted.model))
    sample, room = fitted.sample, _room_for_rare_groups(night, model.selected.k)
    if (
        room
        and 0 < len(sample) < len(labelled)
        and (balls := rare_groups(labelled, model, sample, room))
    ):
        labelled = label_rows(table, model := with_groups(model, balls), balls)
        fitted.findings.notes.append(_rare_note(labelled.sizes[-len(balls) :].tolist()))
    while not labelled.sizes.all():
        labelled = label_rows(table, model := published(model.keeping(labelled.sizes > 0)))
    if selection.split:
        return with_splits(night, labelled, model, selection.split)
    return model, labelled


def _room_for_rare_groups(night: Night, k: int) -> int:
    """A pinned k, a range of segments and a named algorithm get what they ask for.

    Among wide vectors no row lies far from all others.
    """
    is_free = night.algorithm == "auto" and night.ks[0] <= 2 and len(night.ks) > 1
    return max(night.ks[-1] - k, 0) if is_free and not night.has_vectors else 0


def _rare_note(sizes: list[int]) -> str:
    listed = ", ".join(f"{each:,}" for each in sizes)
    found = f"the clusters of {listed} rows" if sizes[1:] else f"the cluster of {listed} rows"
    return f"A second look at the rows that fit no cluster of the sample found {found}."


def _needs_no_fit(night: Night, folder: RunFolder, before: Result) -> bool:
    """Another level or split of the same rows is one of the same tree."""
    check, manifest = InputCheck.read(folder), before.manifest
    is_asked = night.selection != manifest.selection or any(dict(night.requested).values())
    if is_asked and manifest.fingerprint == read_profile(folder).fingerprint:
        return check.keeps_scales
    return night.refit == "on_drift" and not check.has_drifted


def _fits_settings(night: Night, before: Result) -> bool:
    """Whether tonight's settings ask for the earlier model. Pinning its own k is no change."""
    defaults = {key: Night.model_fields[key].default for key in ("min_share", "max_share")}
    asked, now = defaults | before.manifest.config, night.result_settings()
    earlier_ks = night.model_copy(update={"k": asked["k"]}).ks
    is_same_k = earlier_ks == night.ks or list(night.ks) == [before.model.selected.k]
    is_same_way = all(
        asked.get(key) == now[key]
        for key in ("algorithm", "tree", "mllib", "sample", "seed", *defaults)
    )
    return is_same_k and is_same_way and not night.afresh


def _saved(night: Night, model: TableModel) -> _Fitted:
    model = model if _room_for_rare_groups(night, model.selected.k) else without_groups(model)
    findings = Findings(
        table=night.title,
        refitted=False,
        clusters=[],
        algorithm=model.metadata.algorithm,
        basis=model.metadata.basis,
        k_rule="pinned" if len(night.ks) == 1 else "kept",
    )
    return _Fitted(model, findings)


def _fit(
    night: Night,
    folder: RunFolder,
    sample: Sample,
    earlier: TableModel | None,
    stands: bool,
) -> _Fitted:
    (dataset,), plan, check = folder.datasets(), read_plan(folder), InputCheck.read(folder)
    features, previous, last = list(range(len(dataset.columns))), None, None
    if earlier and stands:
        if len(earlier.metadata.features) < len(earlier.metadata.plan.feature_names):
            # Release 0.2.0 fitted some tables on their measurements alone.
            features = [at for at in features if plan.is_measured[at]] or features
        previous, last = _previous(folder, sample, earlier, check)
    propose = partial(_mllib_candidates, night, folder)
    decision = decide(night, sample.points, features, previous, propose)
    findings = describe(night, decision)
    findings.is_carried_on = decision.is_kept
    points = np.ascontiguousarray(sample.points[:, decision.features])
    selected, named = decision.model, None
    hierarchy = _hierarchy(decision, points, last, check.has_drifted)
    if night.algorithm != "auto" and selected.k > 1:
        ks = [len(np.unique(each)) for each in hierarchy.levels.found]
        if ALGORITHMS[night.algorithm].takes in ("tree", "spark"):
            store_features(rows_of_run(folder), dataset)
        named = fit_named_algorithm(night, folder, dataset, decision, ks)
        hierarchy, findings.algorithm = named.hierarchy, named.algorithm
        findings.notes.append(named.note)
    predictor = hierarchy.division.model
    findings.notes += _notes(night, len(sample.points), dataset, decision)
    histogram, drift_since_scaling = _histogram(sample, earlier, check)
    metadata = ModelMetadata(
        plan=plan,
        features=decision.features,
        ids=[],
        algorithm=findings.algorithm,
        guide_algorithm=decision.algorithm,
        guide_shares=(np.bincount(selected.predict(points)) / len(points)).tolist(),
        basis=decision.basis,
        drift_since_scaling=drift_since_scaling,
    )
    bounds = ClusterBounds.of(points, predictor.predict(points), predictor.k)
    model = TableModel(metadata, hierarchy, selected, bounds, histogram)
    return _Fitted(model, findings, sample.points, named.micro_clusters if named else None)


def _mllib_candidates(
    night: Night, folder: RunFolder, features: list[int], ks: list[int]
) -> dict[tuple[str, int], ClusterModel]:
    (dataset,) = folder.datasets()
    if not (ks and asks_mllib(night, dataset.rows)):
        return {}
    sample = store_features(rows_of_run(folder), dataset, CANDIDATE_ROWS)
    return mllib_candidates(night, folder, sample, features, ks)


def _hierarchy(
    decision: ClusterDecision, points: Floats, last: Earlier | None, has_drifted: bool
) -> Hierarchy:
    """The last night's levels stay while its clusters do, unless a new fit follows a drift."""
    model, levels, at = decision.model, decision.levels, decision.recommended
    if last:
        labels = model.predict(points)
        if decision.is_kept or (not has_drifted and has_same_clusters(last, labels)):
            return from_earlier(model, points, levels[at]._replace(labels=labels), last)
    return from_levels(model, decision.evaluation.rows, levels, at)


def _previous(
    folder: RunFolder, sample: Sample, model: TableModel, check: InputCheck
) -> tuple[PreviousClusters, Earlier]:
    metadata, points, accepted = model.metadata, sample.points, np.ones(len(sample.points), bool)
    if not check.keeps_scales:
        plan = metadata.plan.reading(read_profile(folder).number_formats)
        prepared = apply_plan(plan, sample.rows)
        points, accepted = prepared.points, prepared.accepted
    labels, leaves, is_within = np.zeros((3, len(accepted)), np.int64)
    labels[accepted] = model.selected.predict(points[:, metadata.features])
    leaves[accepted], is_within[accepted] = model.locate(points)
    previous = PreviousClusters(
        labels,
        np.array(metadata.guide_shares),
        metadata.guide_algorithm,
        metadata.basis,
        model.selected if check.keeps_scales else None,
        check.has_drifted,
    )
    return previous, Earlier(model.hierarchy, leaves, is_within > 0, check.keeps_scales)


def _histogram(
    sample: Sample, earlier: TableModel | None, check: InputCheck
) -> tuple[DriftHistogram, float]:
    """What later nights measure their drift by, and the drift that the scales have seen."""
    if not earlier or not check.keeps_scales:
        return DriftHistogram.of(sample.points), 0.0
    if not check.has_drifted:
        return earlier.histogram, earlier.metadata.drift_since_scaling
    return DriftHistogram.of(sample.points), earlier.metadata.drift_since_scaling + (
        check.drift or 0
    )


def _notes(night: Night, sampled: int, dataset: DataSet, decision: ClusterDecision) -> list[str]:
    is_partial = len(decision.features) < len(dataset.columns)
    unless = ", unless it lies far from all others" * bool(
        _room_for_rare_groups(night, decision.model.k)
    )
    notes = {
        f"The number of clusters was judged on a sample of {sampled:,} of the {dataset.rows:,} "
        f"rows. A group rarer than about 1 row in 1,000 may be missed{unless}.": sampled
        < dataset.rows,
        "The measurements alone form these clusters. Categories and flags describe them, but did "
        "not form them.": is_partial,
    }
    return [note for note, applies in notes.items() if applies]
