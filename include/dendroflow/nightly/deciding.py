"""Decides a table's clusters on its sample, and says why."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from dendroflow.config.table import Night
from dendroflow.core.choice import evidence
from dendroflow.core.choice.algorithms import ALGORITHMS, TREES
from dendroflow.core.choice.assigners import Assigner
from dendroflow.core.choice.keeping import Incumbent, defend
from dendroflow.core.choice.rule import NEARLY_ALL, Basis
from dendroflow.core.choice.survey import GIVEN, Survey, TooFewRows, survey
from dendroflow.core.indexes import INDEXES, score
from dendroflow.core.rows import Floats
from dendroflow.core.runner import Threads
from dendroflow.core.trees import cut, linkage
from dendroflow.errors import InputError
from dendroflow.storage.findings import Cluster, Findings

_RESAMPLES = 8
_CURVE_KS = 10
_BLUR = 0.8
"""Noise of this many standard deviations fills the gap of one category, but not of several."""

Rivals = Callable[[list[int], list[int]], dict[tuple[str, int], Assigner]]
"""From features and values of k to further candidates, by algorithm and k."""


class Decision(NamedTuple):
    features: list[int]
    assigner: Assigner
    """Every cluster of it has rows in the sample."""
    algorithm: str
    basis: Basis
    is_defended: bool
    found: Survey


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
    night: Night, views: list[View], incumbent: Incumbent | None, rivals: Rivals
) -> Decision:
    """The `views` are tried in turn, until one shows clusters."""
    view, found = _first_with_structure(night, views)
    features, rows, _ = view
    proposed = rivals(features, _near_ks(found))
    if given := _as_candidates(proposed, rows, night.ks):
        found = _survey(night, view, given)
    kept = defend(incumbent, found, night.margin) if incumbent else None
    fit, basis = kept or found.winner, found.verdict.basis
    assigner, algorithm = found.assigner(fit), fit.algorithm
    if kept and incumbent:
        basis = incumbent.basis if len(incumbent.shares) > 1 else "valleys"
        basis = basis if kept.labels.any() else "no structure"
    elif algorithm == GIVEN and found.verdict.winner:
        name = next(name for name in proposed if name == found.verdict.winner.name)
        assigner, algorithm = proposed[name], name[0]
    assigner = assigner.keeping(np.unique(assigner(rows)))
    return Decision(features, assigner, algorithm, basis, kept is not None, found)


def describe(night: Night, decision: Decision, rows: int) -> tuple[Findings, Floats | None]:
    """The evidence for a decision on a table of `rows` rows, and a tree of the sample."""
    found, k = decision.found, decision.assigner.k
    verdict, method = found.verdict, decision.algorithm if decision.algorithm in TREES else "ward"
    tree = linkage(found.rows, method) if len(found.rows) > 1 else None
    is_overruled = decision.is_defended and k != found.winner.labels.max() + 1
    runner_up = verdict.winner if is_overruled else verdict.runner_up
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
        margin=None if is_overruled else _finite(verdict.margin),
        runner_up_k=None
        if len(night.ks) == 1
        else runner_up.k
        if runner_up
        else 1
        if k > 1
        else None,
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


def _survey(night: Night, view: View, given: dict[Hashable, np.ndarray]) -> Survey:
    size, seed = night.sample, night.seed
    return survey(
        view.rows, night.ks, given, sample=size, seed=seed, runner=Threads(), blur=view.blur
    )


def _first_with_structure(night: Night, views: list[View]) -> tuple[View, Survey]:
    for view in views[:-1]:
        with suppress(TooFewRows):
            found = _survey(night, view, {})
            winner, basis = found.verdict[:2]
            if winner and basis != "no structure" and winner.largest_share <= NEARLY_ALL:
                return view, found
    try:
        return views[-1], _survey(night, views[-1], {})
    except TooFewRows:
        places = len(np.unique(views[-1].rows, axis=0))
        reason = f"k is at least {night.ks[0]}, but the table has only {places} different rows"
        raise InputError(reason) from None


def _near_ks(found: Survey) -> list[int]:
    return sorted({one.k for one in (found.verdict.winner, found.verdict.runner_up) if one})


def _as_candidates(
    proposed: dict[tuple[str, int], Assigner], rows: Floats, ks: range
) -> dict[Hashable, np.ndarray]:
    coded = {name: np.unique(one(rows), return_inverse=True)[1] for name, one in proposed.items()}
    return {name: labels for name, labels in coded.items() if labels.max() + 1 in ks}


def _stability(decision: Decision) -> list[float | None]:
    found, k = decision.found, decision.assigner.k
    if k == 1 or decision.algorithm not in ALGORITHMS:
        return [None] * k
    labels = decision.assigner(found.rows)
    overlaps = evidence.stability(found.fitter, decision.algorithm, labels, k, _RESAMPLES)
    return [_finite(each) for each in overlaps]


def _curves(
    found: Survey, algorithm: str, method: str, tree: Floats | None, k: int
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
