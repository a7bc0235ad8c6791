"""A nightly table's cluster stage: fits a model or keeps the saved one, and labels every row."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from dendroflow.core.choice.evaluation import repeatably
from dendroflow.core.choice.previous import PreviousClusters
from dendroflow.pipelines.table.choice import ClusterDecision, View, decide, describe
from dendroflow.pipelines.table.gates import checks
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.pipelines.table.named_algorithm import fit_named_algorithm, mllib_candidates
from dendroflow.pipelines.table.records import InputCheck, fit_folder, read_reference, renumbered
from dendroflow.pipelines.table.sample import Sample, draw_sample
from dendroflow.pipelines.table.settings import Night
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan, read_plan
from dendroflow.publishing.model.drift import DriftHistogram
from dendroflow.publishing.model.outliers import write_outliers
from dendroflow.publishing.model.table_model import ClusterBounds, ModelMetadata, TableModel
from dendroflow.publishing.results import Result
from dendroflow.spark.session import default_runner
from dendroflow.storage.findings import Cluster, Findings, LabelledTree, write_findings
from dendroflow.storage.inputs import read_places, read_profile, take_rows
from dendroflow.storage.records import DataSet, Fit, Outcome
from dendroflow.storage.runs import RunFolder

_Fitted = tuple[TableModel, Findings, LabelledTree | None]


def run(night: Night, folder: RunFolder) -> Outcome:
    (dataset,), check, started = folder.datasets(), InputCheck.read(folder), time.perf_counter()
    before = Result(night.baseline) if night.baseline else None
    earlier = before.model if before and check.drift is not None else None
    runner = default_runner()
    stands = before is not None and earlier is not None and _fits_settings(night, before)
    with repeatably():
        if earlier and stands and not check.has_drifted and night.refit == "on_drift":
            model, findings, tree = _saved(night, earlier)
        else:
            sample = draw_sample(folder, dataset, night.sample, night.seed, runner)
            model, findings, tree = _fit(night, folder, sample, earlier, stands)
    labels, outliers = label_rows(folder, dataset, model, runner)
    sizes = np.bincount(labels, minlength=model.predictor.k)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if before and check.is_gated:
        checks.check_collapse(night, before.manifest, sizes[order].tolist())
    numbers = np.zeros(len(sizes), np.int32)
    numbers[order] = np.arange(len(order))
    findings.clusters = [findings.clusters[at] for at in order]
    if len(night.ks) == 1 and len(order) < night.ks[0]:
        findings.notes.append(
            f"k is pinned at {night.k}, but only {len(order)} clusters have rows."
        )
    replace(model.keeping(order), reference=read_reference(folder)).save(fit_folder(folder))
    write_outliers(folder, outliers)
    write_findings(fit_folder(folder), findings, numbers[labels], *renumbered(tree, numbers))
    seconds = time.perf_counter() - started
    details = (
        {"summarised_as": len(tree.matrix) + 1}
        if tree is not None and findings.tree_leaves == "micro-clusters"
        else {}
    )
    fit = Fit(
        algorithm=findings.algorithm,
        dataset=night.name,
        rows=dataset.rows,
        seconds=seconds,
        details=details,
    )
    return Outcome(fits=[fit] if findings.refitted else [])


def _fits_settings(night: Night, before: Result) -> bool:
    """Whether tonight's settings ask for the earlier model. Pinning its own k is no change."""
    asked, now = before.manifest.config, night.result_settings()
    is_same_k = asked["k"] == now["k"] or list(night.ks) == [before.model.selected.k]
    is_same_way = all(
        asked.get(key) == now[key] for key in ("algorithm", "tree", "mllib", "sample", "seed")
    )
    return is_same_k and is_same_way and not night.afresh


def _saved(night: Night, model: TableModel) -> _Fitted:
    findings = Findings(
        table=night.title,
        refitted=False,
        clusters=[Cluster(id=id_) for id_ in model.metadata.ids],
        algorithm=model.metadata.algorithm,
        basis=model.metadata.basis,
        k_rule="pinned" if len(night.ks) == 1 else "kept",
    )
    return model, findings, None


def _fit(
    night: Night,
    folder: RunFolder,
    sample: Sample,
    earlier: TableModel | None,
    stands: bool,
) -> _Fitted:
    (dataset,), plan, check = folder.datasets(), read_plan(folder), InputCheck.read(folder)
    every = list(range(len(dataset.columns)))
    choices = [plan.measures, every] if plan.measures else [every]
    views = [View.of(sample.points, features, plan.is_measured) for features in choices]
    previous = None
    if earlier and stands:
        was_whole = len(earlier.metadata.features) == len(earlier.metadata.plan.feature_names)
        views = [views[-1 if was_whole else 0]]
        previous = _previous(folder, sample, earlier, check)
    propose = partial(mllib_candidates, night, folder, dataset)
    decision = decide(night, views, previous, propose)
    findings, matrix = describe(night, decision, dataset.rows)
    findings.is_carried_on = decision.is_kept
    selected = predictor = decision.model
    tree = None
    if night.algorithm != "auto" and selected.k > 1:
        named = fit_named_algorithm(night, folder, dataset, decision)
        predictor, findings.algorithm = named.model, named.algorithm
        findings.clusters = [Cluster(id=at) for at in range(predictor.k)]
        findings.notes.append(named.note)
        if named.tree is not None:
            tree, findings.tree_of = named.tree, f"{named.algorithm} linkage"
            findings.tree_leaves = "micro-clusters" if named.is_summarised else "rows"
    if tree is None and matrix is not None:
        tree = LabelledTree(matrix, predictor.predict(decision.evaluation.rows))
    findings.notes += _notes(len(sample.picks), dataset, plan, decision)
    points = np.ascontiguousarray(sample.points[:, decision.features])
    histogram, drift_since_scaling = _histogram(sample, earlier, check)
    metadata = ModelMetadata(
        plan=plan,
        features=decision.features,
        ids=list(range(predictor.k)),
        algorithm=findings.algorithm,
        guide_algorithm=decision.algorithm,
        guide_shares=(np.bincount(selected.predict(points)) / len(points)).tolist(),
        basis=decision.basis,
        drift_since_scaling=drift_since_scaling,
    )
    bounds = ClusterBounds.of(points, predictor.predict(points), predictor.k)
    return TableModel(metadata, predictor, selected, bounds, histogram), findings, tree


def _previous(
    folder: RunFolder, sample: Sample, model: TableModel, check: InputCheck
) -> PreviousClusters:
    metadata, labels = model.metadata, np.zeros(len(sample.picks), np.int64)
    if check.keeps_scales:
        labels = model.selected.predict(sample.points[:, metadata.features])
    else:
        rows = take_rows(folder, read_places(folder, folder.datasets()[0])[sample.picks])
        points, accepted, *_ = apply_plan(
            metadata.plan.reading(read_profile(folder).number_formats), rows
        )
        labels[accepted] = model.selected.predict(points[:, metadata.features])
    return PreviousClusters(
        labels,
        np.array(metadata.guide_shares),
        metadata.guide_algorithm,
        metadata.basis,
        model.selected if check.keeps_scales else None,
        check.has_drifted,
    )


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


def _notes(sampled: int, dataset: DataSet, plan: Plan, decision: ClusterDecision) -> list[str]:
    is_partial = len(decision.features) < len(dataset.columns)
    notes = {
        f"The number of clusters was judged on a sample of {sampled:,} of the {dataset.rows:,} "
        "rows. A group rarer than about 1 row in 1,000 may be missed.": sampled < dataset.rows,
        "The measurements alone form these clusters. Categories and flags describe them, but did "
        "not form them.": is_partial,
        "Categories and flags were blurred while the clusters were sought, since each combination "
        "of them would otherwise pass for one.": not is_partial and not all(plan.is_measured),
    }
    return [note for note, applies in notes.items() if applies]
