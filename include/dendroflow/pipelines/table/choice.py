"""Decides a table's clusters on its sample, and says why."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS, Use, algorithms_for
from dendroflow.core.choice import evidence
from dendroflow.core.choice.evaluation import GIVEN, Evaluation, TooFewRows, evaluate_candidates
from dendroflow.core.choice.levels import Level, as_level, halves, levels_around
from dendroflow.core.choice.previous import PreviousClusters, update_previous_clusters
from dendroflow.core.choice.rule import NEARLY_ALL, Basis
from dendroflow.core.indexes import INDEXES, score
from dendroflow.core.models import ClusterModel
from dendroflow.core.rows import Floats
from dendroflow.core.runner import Threads
from dendroflow.core.trees import cut, linkage
from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import Night
from dendroflow.storage.findings import Cluster, Findings

_RESAMPLES = 8
_CURVE_KS = 10
_BLUR = 0.8
"""Noise of this many standard deviations fills the gap of one category, but not of several."""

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


class View(NamedTuple):
    """Some of the sample's features."""

    features: list[int]
    rows: Floats
    blur: Floats

    @classmethod
    def of(cls, points: Floats, features: list[int], is_measured: list[bool]) -> Self:
        rows = np.ascontiguousarray(points[:, features])
        # Sorted, so that the sum does not depend on the rows' order.
        spread = np.sort(rows, axis=0).std(axis=0)
        return cls(features, rows, np.where(np.array(is_measured)[features], 0, _BLUR * spread))


def decide(
    night: Night, views: list[View], previous: PreviousClusters | None, propose: Proposer
) -> ClusterDecision:
    """The `views` are tried in turn, until one shows clusters."""
    view, found = _first_with_structure(night, views)
    features, rows, _ = view
    proposed = propose(features, _near_ks(found))
    if given := _as_candidates(proposed, rows, night.ks):
        found = _evaluate(night, view, given)
    kept = update_previous_clusters(previous, found, night.margin) if previous else None
    fit, basis = kept or found.winner, found.selection.basis
    model, algorithm = found.model_of(fit), fit.algorithm
    if kept and previous:
        basis = previous.basis if len(previous.shares) > 1 else "valleys"
        basis = basis if kept.labels.any() else "no structure"
    elif algorithm == GIVEN and found.selection.winner:
        name = next(name for name in proposed if name == found.selection.winner.name)
        model, algorithm = proposed[name], name[0]
    model = model.keeping(np.unique(model.predict(rows)))
    levels = levels_around(found.rows, model.predict(found.rows))
    return ClusterDecision(features, model, algorithm, basis, kept is not None, found, *levels)


def split(night: Night, rows: Floats) -> Level:
    """The best division of one cluster's rows into two or more."""
    return as_level(halves(rows))


def describe(night: Night, decision: ClusterDecision, rows: int) -> tuple[Findings, Floats | None]:
    """The evidence for a decision on a table of `rows` rows, and a tree of the sample."""
    found, k = decision.evaluation, decision.model.k
    selection, entry = found.selection, ALGORITHMS.get(decision.algorithm)
    method = entry.options.get("linkage", "ward") if entry else "ward"
    tree = linkage(found.rows, method) if len(found.rows) > 1 else None
    is_overruled = decision.is_kept and k != found.winner.labels.max() + 1
    runner_up = selection.winner if is_overruled else selection.runner_up
    unsplit_k = 1 if k > 1 else None
    runner_up_k = runner_up.k if runner_up else unsplit_k
    curves_of, curves = _curves(found, decision.algorithm, method, tree, k)
    # A range that someone chose is a requirement, so its edge casts no doubt.
    is_range_chosen = night.k != Night.model_fields["k"].default
    edge = f"The settings allow {night.ks[0]} to {night.ks[-1]} clusters, and {k} is at one end."
    findings = Findings(
        table=night.title,
        clusters=[Cluster(id=at, stability=each) for at, each in enumerate(_stability(decision))],
        algorithm=decision.algorithm,
        basis=decision.basis,
        k_rule="pinned" if len(night.ks) == 1 else "kept" if is_overruled else "chosen",
        margin=None if is_overruled else _finite(selection.margin),
        runner_up_k=runner_up_k if len(night.ks) > 1 else None,
        at_edge=found.is_at_edge(k) and not is_range_chosen,
        notes=[edge] if found.is_at_edge(k) and is_range_chosen else [],
        rows_used=len(found.used),
        curves=curves,
        curves_of=curves_of,
        votes=evidence.votes(found.table)["k"].to_dict() if len(night.ks) > 1 else {},
        tree_of=f"{method} linkage",
        tree_leaves="rows" if len(found.used) == rows else "sampled rows",
    )
    return findings, tree


def _evaluate(night: Night, view: View, given: dict[Hashable, np.ndarray]) -> Evaluation:
    size, seed = night.sample, night.seed
    return evaluate_candidates(
        view.rows, night.ks, given, sample=size, seed=seed, runner=Threads(), blur=view.blur
    )


def _first_with_structure(night: Night, views: list[View]) -> tuple[View, Evaluation]:
    for view in views[:-1]:
        with suppress(TooFewRows):
            found = _evaluate(night, view, {})
            winner, basis = found.selection[:2]
            if winner and basis != "no structure" and winner.largest_share <= NEARLY_ALL:
                return view, found
    try:
        return views[-1], _evaluate(night, views[-1], {})
    except TooFewRows:
        places = len(np.unique(views[-1].rows, axis=0))
        reason = f"k is at least {night.ks[0]}, but the table has only {places} different rows"
        raise InputError(reason) from None


def _near_ks(found: Evaluation) -> list[int]:
    return sorted({one.k for one in (found.selection.winner, found.selection.runner_up) if one})


def _as_candidates(
    proposed: dict[tuple[str, int], ClusterModel], rows: Floats, ks: range
) -> dict[Hashable, np.ndarray]:
    coded = {
        name: np.unique(one.predict(rows), return_inverse=True)[1] for name, one in proposed.items()
    }
    return {name: labels for name, labels in coded.items() if labels.max() + 1 in ks}


def _stability(decision: ClusterDecision) -> list[float | None]:
    found, k = decision.evaluation, decision.model.k
    if k == 1 or decision.algorithm not in algorithms_for(Use.CANDIDATE):
        return [None] * k
    labels = decision.model.predict(found.rows)
    overlaps = evidence.stability(found.fitter, decision.algorithm, labels, k, _RESAMPLES)
    return [_finite(each) for each in overlaps]


def _curves(
    found: Evaluation, algorithm: str, method: str, tree: Floats | None, k: int
) -> tuple[str, dict[str, dict[int, float | None]]]:
    """The winner's own indexes, or those of the tree's cuts where it has too few values of k."""
    table = found.table[found.table["algorithm"] == algorithm].set_index("k")
    if len(table) < 3:
        ks = range(2, min(max(_CURVE_KS, k + 3), len(found.rows) - 1) + 1)
        if tree is None or not ks:
            return "", {}
        algorithm, table = method, score(found.rows, {each: cut(tree, each) for each in ks})
    indexes = (index for index in INDEXES if index in table and INDEXES[index].best)
    return algorithm, {
        index: {each: _finite(value) for each, value in table[index].items()} for index in indexes
    }


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
