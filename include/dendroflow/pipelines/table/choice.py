"""Decides a table's clusters on its sample, and says why."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.choice import rule
from dendroflow.core.choice.confidence import Recurrence, Resamples
from dendroflow.core.choice.density_rule import Basis, KSelection
from dendroflow.core.choice.evaluation import GIVEN, Evaluation, TooFewRows, evaluate_candidates
from dendroflow.core.choice.levels import Level, levels_around, vector_levels_around
from dendroflow.core.choice.partitions import numbered
from dendroflow.core.choice.previous import PreviousClusters, update_previous_clusters
from dendroflow.core.choice.previous_vectors import update_vector_clusters
from dendroflow.core.choice.segments import Segments, ShareBounds, find_segments
from dendroflow.core.choice.vectors import WIDE, evaluate_vectors
from dendroflow.core.indexes import INDEXES, score
from dendroflow.core.models import ClusterModel
from dendroflow.core.rows import Floats
from dendroflow.core.runner import Threads
from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import AUTO, Night
from dendroflow.preparation.plan import Plan
from dendroflow.storage.findings import Findings

_RESAMPLES = 4
_SPLIT_KS = range(2, 7)
_CURVE_ROWS = 3000
_CLEAR_MARGIN = 1.5
_SHARE_SLACK = 0.01
_SHORT_VECTOR = 4
_MOST_SEGMENTS = 20
_CONTINUUM = 0.75
"""Segments whose dips are shallower than this ratio are slices of one group."""

Proposer = Callable[[list[int], list[int]], dict[tuple[str, int], ClusterModel]]
"""From features and values of k to further candidates, by algorithm and k."""


class ClusterDecision(NamedTuple):
    features: list[int]
    model: ClusterModel
    """Every cluster of it has rows in the sample."""
    algorithm: str
    basis: Basis
    is_kept: bool
    evaluation: Evaluation
    levels: list[Level]
    """Nested partitions of the evaluation's rows, coarsest first."""
    recommended: int
    """The level that `model` gives."""


def for_columns(night: Night, plan: Plan) -> Night:
    """The run, knowing whether the rule for vectors applies. Short ones count as numbers."""
    width = sum(column.width for column in plan.vectors)
    has_vectors = width >= WIDE or (width >= _SHORT_VECTOR and not plan.scalars)
    return night.model_copy(update={"has_vectors": has_vectors})


def decide(
    night: Night,
    points: Floats,
    features: list[int],
    previous: PreviousClusters | None,
    propose: Proposer,
) -> ClusterDecision:
    rows = np.ascontiguousarray(points[:, features])
    found = _evaluate(night, rows, night.ks, {})
    is_settled = not night.mllib and (night.has_vectors or _is_clear(found.selection))
    proposed = {} if is_settled else propose(features, _near_ks(found))
    if given := _as_candidates(proposed, rows, night.ks):
        found = _evaluate(night, rows, night.ks, given)
    segments = _segments(night, found)
    if segments:
        found = _won_by(found, segments.fit)
    kept = None
    if previous and night.has_vectors:
        kept = update_vector_clusters(previous, found, rows, night.margin)
    elif previous:
        kept = update_previous_clusters(previous, found, night.margin)
    if segments and kept and previous and previous.has_drifted:
        excess = _bounds(night).excess(kept.labels, kept.labels.max() + 1)
        kept = kept if excess <= segments.excess + _SHARE_SLACK else None
    fit, basis = kept or found.winner, found.selection.basis
    model, algorithm = found.model_of(fit), fit.algorithm
    if kept and previous:
        basis = previous.basis if len(previous.shares) > 1 else "valleys"
        basis = basis if kept.labels.any() else "no structure"
    elif algorithm == GIVEN and found.selection.winner:
        name = next(name for name in proposed if name == found.selection.winner.name)
        model, algorithm = proposed[name], name[0]
    model = model.keeping(np.unique(model.predict(found.rows)))
    fit = Clustering(algorithm, model.predict(found.rows))
    resamples = Resamples(found.fitter, _RESAMPLES)
    if segments and not kept and len(segments.recurrence.stability) == model.k:
        recurrence = segments.recurrence
    else:
        recurrence = resamples.recurrence(fit.labels, algorithm, model.k)
    figure = found.confidence(fit, recurrence, is_chosen=not segments)
    around = vector_levels_around if night.has_vectors else levels_around
    levels = around(found, Level(fit.labels, figure, recurrence.stability), resamples)
    return ClusterDecision(features, model, algorithm, basis, kept is not None, found, *levels)


def split(night: Night, rows: Floats) -> Level:
    """The best division of one cluster's rows into two or more."""
    found = _evaluate(night, rows, _SPLIT_KS, {})
    fit = found.winner
    if not fit.labels.any():
        fit = found.fitter.fit("kmeans", 2) or fit
    labels = numbered(found.model_of(fit).predict(rows))
    return Level(labels, np.nan, Recurrence.of(labels, []).stability)


def describe(night: Night, decision: ClusterDecision) -> Findings:
    found, k = decision.evaluation, decision.model.k
    is_overruled = decision.is_kept and k != found.winner.labels.max() + 1
    curves_of, curves = _curves(found, decision.algorithm)
    # A range that someone chose is a requirement, so its edge casts no doubt.
    is_range_chosen = night.k != AUTO
    edge = f"The settings allow {night.ks[0]} to {night.ks[-1]} clusters, and {k} is at one end."
    notes = [edge] if found.is_at_edge(k) and is_range_chosen else []
    if k > 1 and decision.basis == "no structure":
        notes = [
            "The rows form a continuum: these segments are slices of it, with no gaps between."
        ]
    return Findings(
        table=night.title,
        clusters=[],
        algorithm=decision.algorithm,
        basis=decision.basis,
        k_rule="pinned" if len(night.ks) == 1 else "kept" if is_overruled else "chosen",
        at_edge=found.is_at_edge(k) and not is_range_chosen,
        notes=notes,
        rows_used=len(found.used),
        curves=curves,
        curves_of=curves_of,
    )


def _evaluate(
    night: Night, rows: Floats, ks: range, given: dict[Hashable, np.ndarray]
) -> Evaluation:
    evaluate = evaluate_vectors if night.has_vectors else evaluate_candidates
    try:
        return evaluate(rows, ks, given, sample=night.sample, seed=night.seed, runner=Threads())
    except TooFewRows:
        places = len(np.unique(rows, axis=0))
        reason = f"k is at least {ks[0]}, but the table has only {places} different rows"
        raise InputError(reason) from None


def _bounds(night: Night) -> ShareBounds:
    return ShareBounds(night.min_share, night.max_share)


def _segments(night: Night, found: Evaluation) -> Segments | None:
    """For a range that starts above 2, unless the rows have clear clusters of their own in it."""
    (winner, basis, *_), bounds = found.selection, _bounds(night)
    if night.ks[0] <= 2 or not found.examined:
        return None
    ks = sorted({one.k for one in found.examined})
    if night.has_vectors:
        # Among scores of clusters, some hold less than the default share.
        is_bound = bounds != ShareBounds() and bounds.excess(
            found.winner.labels, found.winner.labels.max() + 1
        )
        is_needed = is_bound or basis == "no structure"
        ks = [k for k in ks if k <= _MOST_SEGMENTS] or ks[:1]
        return find_segments(found.fitter, ks, bounds) if is_needed else None
    if winner and basis != "no structure":
        is_within = not bounds.excess(found.winner.labels, winner.k)
        is_forced = basis == "valleys" and bounds == ShareBounds()
        if is_forced or (is_within and (len(night.ks) == 1 or _is_clear(found.selection))):
            return None
    return find_segments(found.fitter, ks, bounds)


def _is_clear(selection: KSelection) -> bool:
    """Whether nearly every family of methods finds the winner, and by a clear margin."""
    winner = selection.winner
    return bool(winner and rule.is_clear(winner) and selection.margin > _CLEAR_MARGIN)


def _won_by(found: Evaluation, segments: Clustering) -> Evaluation:
    found = found.adding("segments", segments)
    winner = found.examined[-1]
    basis: Basis = "no structure" if winner.support.dip > _CONTINUUM else "agreement"
    basis = basis if found.ensemble else found.selection.basis
    return replace(found, selection=KSelection(winner, basis, None, np.inf))


def _near_ks(found: Evaluation) -> list[int]:
    return sorted({one.k for one in (found.selection.winner, found.selection.runner_up) if one})


def _as_candidates(
    proposed: dict[tuple[str, int], ClusterModel], rows: Floats, ks: range
) -> dict[Hashable, np.ndarray]:
    coded = {
        name: np.unique(one.predict(rows), return_inverse=True)[1] for name, one in proposed.items()
    }
    return {name: labels for name, labels in coded.items() if labels.max() + 1 in ks}


def _curves(found: Evaluation, algorithm: str) -> tuple[str, dict[str, dict[int, float | None]]]:
    """The indexes of the winner's algorithm at each k, or else of k-means."""
    for name in algorithm, "kmeans":
        own = (one for one in found.examined if one.name == f"{name} k={one.k}")
        if len(fits := {one.k: found.fits[one.name].labels for one in own}) >= 3:
            every = slice(None, None, -(-len(found.rows) // _CURVE_ROWS))
            table = score(found.rows[every], {k: labels[every] for k, labels in fits.items()})
            indexes = (index for index in INDEXES if index in table and INDEXES[index].best)
            return name, {
                index: {k: _finite(value) for k, value in table[index].items()} for index in indexes
            }
    return "", {}


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
