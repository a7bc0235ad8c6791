"""Gathers the candidates on a sample of the rows, measures them, and applies the rule."""

from collections.abc import Container, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.choice import evidence, rule
from dendroflow.core.choice.agreement import Ensemble
from dendroflow.core.choice.confidence import Recurrence, against_rival, among_scores, confidence
from dendroflow.core.choice.density_rule import Candidate, KSelection, finest_of
from dendroflow.core.choice.partitions import contingency, numbered
from dendroflow.core.choice.sample import select_sample
from dendroflow.core.choice.structure import vary_together
from dendroflow.core.models import ClusterModel, Nearest
from dendroflow.core.rows import Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner

MAX_K = 200
GIVEN = "given"
ONE_CLUSTER = "one cluster"
_SMALL = 0.1
CONTINUUM = 0.8
"""The most confidence in one cluster whose columns vary together: groups that overlap much
would look the same, and other methods divide it."""


class TooFewRows(ValueError):
    """There are fewer distinct rows than the least k."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    ks: Sequence[int]
    used: Ints
    """Which of the caller's rows the fits label."""
    fitter: Fitter
    fits: dict[Hashable, Clustering]
    ensemble: Ensemble | None
    examined: list[Candidate]
    selection: KSelection

    @property
    def rows(self) -> Floats:
        return self.fitter.rows

    @property
    def winner(self) -> Clustering:
        if self.selection.winner is None:
            labels = np.zeros(len(self.rows), dtype=np.int64)
            return Clustering(ONE_CLUSTER, labels, Nearest.of_centres([self.rows.mean(axis=0)]))
        return self.fits[self.selection.winner.name]

    def model_of(self, fit: Clustering) -> ClusterModel:
        """Labels follow from a row's values alone, so copies of a row share theirs."""
        return fit.model or Nearest(self.rows, fit.labels)

    def adding(self, name: str, fit: Clustering) -> "Evaluation":
        """With one more candidate, the last. The selection stays."""
        fits = self.fits | {name: fit}
        ensemble = Ensemble(self.fitter, [*fits.values()])
        added = Candidate.of(name, fit.labels, ensemble.supports([fit])[0])
        return replace(self, fits=fits, ensemble=ensemble, examined=[*self.examined, added])

    def is_at_edge(self, k: int) -> bool:
        return len(self.ks) > 1 and (k >= self.ks[-1] or 2 < k <= self.ks[0])

    def confidence(self, fit: Clustering, recurrence: Recurrence, is_chosen: bool = True) -> float:
        """From 0 to 1. `is_chosen`: whether the rule gave these clusters, and might give others."""
        winner, basis, runner_up, margin = self.selection
        if not self.ensemble or not fit.labels.any():
            figure = against_rival(-margin if winner else margin, 0)
            return min(figure, CONTINUUM) if self.ensemble and vary_together(self.rows) else figure
        (support,), likeness = self.ensemble.supports([fit]), self.ensemble.likeness(fit.labels)
        is_chosen = is_chosen and len(self.ks) > 1
        rival = likeness[list(self.fits).index(runner_up.name)] if runner_up else 0
        choice = against_rival(margin, rival) if winner and is_chosen else 1
        if winner and is_chosen and basis == "agreement":
            # Those that score higher than the winner were ruled out.
            most = max(rule.most_clusters(self.fitter, self.fits), winner.k)
            scores, ks = np.array([(one.support.score, one.k) for one in self.examined]).T
            scores[(ks > most) | (scores > winner.support.score)] = -np.inf
            choice = min(choice, among_scores(scores, likeness))
        # Few families can see a valley between curved shapes, so only those count.
        agreement = np.sort(likeness)[-2:][0] if basis == "valleys" else support.agreement
        return confidence(recurrence, choice, agreement)


def repeatably() -> AbstractContextManager[object]:
    """Products of this size run faster on one thread, and then repeat to the last bit."""
    return threadpool_limits(1)  # type: ignore[no-any-return]


def evaluate_candidates(
    points: Floats,
    ks: Sequence[int],
    given: Mapping[Hashable, Ints],
    *,
    sample: int,
    seed: int,
    runner: Runner,
    may_be_places: bool = False,
) -> Evaluation:
    """`ks` ascend, and `given` partitions number their clusters from 0."""
    rng = np.random.default_rng(seed)
    used = select_sample(points, sample, rng, runner, may_be_places=may_be_places)
    rows = points[used.rows]
    places = len(distinct_rows(rows, np.ones(len(rows))).points)
    check_distinct(places, ks)
    fitter = Fitter(used.points, seed, runner, used.measured, rows=rows)
    fits = _gather(fitter, [k for k in ks if 1 < k <= places], given, used.rows)
    if not fits or places == 1:
        selection = KSelection(None, "no structure", None, np.inf)
        return Evaluation(ks, used.rows, fitter, {}, None, [], selection)
    ensemble = Ensemble(fitter, [*fits.values()])
    examined = evidence.examine(fitter, fits, ensemble)
    selection = rule.decide(fitter, fits, examined)
    if len(ks) == 1 and ks[0] > 1 and not selection.winner:
        selection = KSelection(selection.runner_up, "no structure", None, -selection.margin)
    found = Evaluation(ks, used.rows, fitter, fits, ensemble, examined, selection)
    return _with_small_groups(found)


def check_distinct(places: int, ks: Sequence[int]) -> None:
    if places < ks[0] and (len(ks) == 1 or places > 1):
        raise TooFewRows(f"k is at least {ks[0]}, but X has only {places} distinct rows")


def _with_small_groups(found: Evaluation) -> Evaluation:
    """Agreement weighs rows, and so overlooks a few of them, however deep their valley."""
    winner, valleys = found.selection.winner, finest_of(found.examined)
    if not winner or not valleys or found.selection.basis == "valleys":
        return found
    fit, groups = found.winner, found.fits[valleys.name].labels
    cells = contingency(groups, fit.labels)
    is_overlooked = (cells.sum(axis=1) < _SMALL * len(groups)) & (
        cells < cells.sum(axis=0) / 2
    ).all(axis=1)
    labels = numbered(np.where(is_overlooked[groups], winner.k + groups, fit.labels))
    if not is_overlooked[groups].any() or labels.max() >= found.ks[-1]:
        return found
    found = found.adding(f"{winner.name} and small groups", Clustering(fit.algorithm, labels))
    return replace(found, selection=found.selection._replace(winner=found.examined[-1]))


def _gather(
    fitter: Fitter, ks: list[int], given: Mapping[Hashable, Ints], rows: Ints
) -> dict[Hashable, Clustering]:
    fits: dict[Hashable, Clustering] = {}
    algorithms = list(algorithms_for(Use.CANDIDATE)) if ks else []
    for algorithm, found in zip(algorithms, fitter.fits_of_each(algorithms, ks), strict=True):
        for fit in found:
            if (k := np.count_nonzero(np.bincount(fit.labels))) in ks:
                fits.setdefault(f"{algorithm} k={k}", fit)
    return fits | given_fits(given, rows, fits)


def given_fits(
    given: Mapping[Hashable, Ints], rows: Ints, taken: Container[Hashable]
) -> dict[Hashable, Clustering]:
    """The caller's partitions of these rows, but for those that do not divide them."""
    fits = {}
    for name, labels in given.items():
        if name in taken or name == ONE_CLUSTER:
            raise ValueError(f"the name {name!r} is taken by a built-in candidate")
        if labels.max() >= MAX_K:
            raise ValueError(f"{name!r} has {labels.max() + 1} clusters: the limit is {MAX_K}")
        if np.ptp(labels[rows]):
            fits[name] = Clustering(GIVEN, labels[rows])
    return fits
