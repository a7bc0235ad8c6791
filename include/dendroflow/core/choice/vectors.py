"""The rule for wide vectors, such as those of texts, which may hold hundreds of clusters.

Valleys and mixtures fade in so many dimensions. Each candidate is instead a partition of the
smoothed rows. Its score is the mean of how far its clusters stay apart, also under much longer
smoothing, and of how well their centres reproduce it. The winner must also beat one cloud.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, softmax

from dendroflow.core.algorithms import smoothing
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.kmeans import lloyd, spread_centres
from dendroflow.core.choice.agreement import Support
from dendroflow.core.choice.confidence import Recurrence, against_rival, among_scores, confidence
from dendroflow.core.choice.density_rule import Candidate, KSelection
from dendroflow.core.choice.evaluation import (
    CONTINUUM,
    MAX_K,
    Evaluation,
    check_distinct,
    given_fits,
)
from dendroflow.core.choice.partitions import numbered
from dendroflow.core.choice.sample import FEW_DISTINCT
from dendroflow.core.choice.structure import vary_together
from dendroflow.core.choice.vector_structure import cut_lead, enough_rows
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.rows import Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner

WIDE = 16
"""From so many dimensions, vectors are left to this rule."""
VECTOR_KS = range(2, MAX_K + 1)
SCORE_ERROR = 0.01
"""About how far a candidate's score moves on other rows."""

_LONG_STEPS = 40
_EVERY_K, _GROWTH, _JUMPS = 12, 1.15, 2
_LEAST_ROWS, _LEAST_ROWS_AT_JUMP = 10, 3
"""Of a cluster, on average."""
_STRAY_COST = 0.001
"""Of a cluster of a row or two, which would otherwise cost nothing."""
_MOST = 2 / 3
_APART = 0.98
"""If centres reproduce them so well, the clusters lie wholly apart."""


@dataclass(frozen=True, eq=False)
class VectorEvaluation(Evaluation):
    def adding(self, name: str, fit: Clustering) -> "Evaluation":
        added = measure(self.fitter, name, fit.labels)[0]
        return replace(self, fits=self.fits | {name: fit}, examined=[*self.examined, added])

    def confidence(self, fit: Clustering, recurrence: Recurrence, is_chosen: bool = True) -> float:
        winner, basis, _, margin = self.selection
        if not fit.labels.any():
            figure = against_rival(-margin if winner else margin, 0)
            return min(figure, CONTINUUM) if self.examined and vary_together(self.rows) else figure
        choice = 1.0
        if is_chosen and len(self.ks) > 1 and basis != "no structure":
            is_divided = winner and winner.largest_share <= _MOST
            rivals = [one for one in self.examined if one.largest_share <= _MOST or not is_divided]
            labels = np.array([self.fits[one.name].labels for one in rivals])
            scores = np.array([one.support.score for one in rivals])
            choice = among_scores(scores, rand_indexes(fit.labels[None], labels)[0], SCORE_ERROR)
        return confidence(recurrence, choice, agreement_with_kmeans(self.fitter, fit.labels))


def evaluate_vectors(
    points: Floats,
    ks: Sequence[int],
    given: Mapping[Hashable, Ints],
    *,
    sample: int,
    seed: int,
    runner: Runner,
) -> Evaluation:
    """As `evaluate_candidates`."""
    used, places = _select_sample(points, sample, np.random.default_rng(seed))
    check_distinct(places, ks)
    fitter = Fitter(points[used], seed, runner)
    fits = given_fits(given, used, {})
    tried = _ks_to_try(fitter, [k for k in ks if 1 < k <= places])
    if places == 1 or not (tried or fits):
        selection = KSelection(None, "no structure", None, np.inf)
        return VectorEvaluation(ks, used, fitter, {}, None, [], selection)
    found = list(runner.map(_fit_and_measure, fitter, tried))
    found += runner.map(_fit_and_measure, fitter, _ks_between(ks, tried, found))
    own: dict[Hashable, Clustering] = {one.name: fit for one, fit in found}
    fits = own | given_fits(given, used, own)
    examined = [one for one, _ in found]
    examined += [measure(fitter, name, fits[name].labels)[0] for name in fits if name not in own]
    selection = _decide(fitter, fits, examined, is_pinned=len(ks) == 1)
    return VectorEvaluation(ks, used, fitter, fits, None, examined, selection)


def measure(fitter: Fitter, name: Hashable, labels: Ints) -> tuple[Candidate, Clustering]:
    """A partition's score, and the same clusters as their centres give them."""
    labels = numbered(labels)
    model, nearest, is_by_angle = smoothing.centres_of(fitter, labels)
    again = _by_other_rows(fitter.once(smoothing.centred).rows, labels) if is_by_angle else nearest
    fidelity = rand_indexes(labels[None], again[None]).item()
    steps = smoothing.STEPS, _LONG_STEPS
    apart = np.mean([_silhouette(fitter.once(smoothing.smoothed, each), labels) for each in steps])
    sizes = np.bincount(labels)
    score = (apart + fidelity) / 2 - _STRAY_COST * (sizes < _LEAST_ROWS_AT_JUMP).sum()
    entropy = entr(sizes / len(labels)).sum()
    support = Support(np.empty(0), fidelity, np.full(model.k, np.nan), np.nan, entropy, score)
    fit = Clustering(smoothing.NAME, numbered(nearest), model.keeping(np.unique(nearest)))
    return Candidate.of(name, fit.labels, support), fit


def _fit_and_measure(fitter: Fitter, k: int) -> tuple[Candidate, Clustering]:
    return measure(fitter, f"{smoothing.NAME} k={k}", smoothing.partition(fitter, k))


def _select_sample(points: Floats, limit: int, rng: np.random.Generator) -> tuple[Ints, int]:
    """The same rows in any order, and the number of distinct ones.

    Copies of a row would be each other's only neighbours, so they count once unless all are copies.
    """
    distinct = distinct_rows(points, np.ones(len(points)))
    rows = distinct.first
    if len(rows) <= FEW_DISTINCT:
        rows = np.argsort(distinct.inverse, kind="stable")
    if len(rows) > limit:
        rows = rows[np.sort(rng.choice(len(rows), limit, replace=False))]
    return rows, len(np.unique(distinct.inverse[rows]))


def _ks_to_try(fitter: Fitter, ks: list[int]) -> list[int]:
    """Each small k, larger ones in steps, and those where the tree's heights jump most."""
    rows = len(fitter.points)
    if len(ks := [k for k in ks if k * _LEAST_ROWS_AT_JUMP <= rows] or ks[:1]) <= 1:
        return ks
    heights = fitter.once(smoothing.ward_tree)[::-1, 2] + 1e-3
    jumps = sorted(ks, key=lambda k: heights[k - 1] / heights[k - 2])[:_JUMPS]
    ks = [k for k in ks if k * _LEAST_ROWS <= rows] or ks[:1]
    firsts = np.unique(np.log(ks) // np.log(_GROWTH), return_index=True)[1]
    return sorted({*ks[: _EVERY_K - 1], *(ks[at] for at in firsts), ks[-1], *jumps})


def _ks_between(
    ks: Sequence[int], tried: list[int], found: list[tuple[Candidate, Clustering]]
) -> list[int]:
    """Clusters that lie wholly apart have one right k, which the steps may have passed over."""
    supports = [one.support for one, _ in found]
    at = max(range(len(found)), key=lambda at: supports[at].score, default=0)
    if not found or supports[at].agreement < _APART:
        return []
    around = tried[max(at - 1, 0) : at + 2]
    return [k for k in ks if around[0] < k < around[-1] and k not in around]


def _decide(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], examined: list[Candidate], is_pinned: bool
) -> KSelection:
    best = _best(fits, examined)
    dividing = [one for one in examined if one.largest_share <= _MOST]
    if best.largest_share > _MOST and dividing:
        # One subject that stands far apart must not hide the clusters of the rest.
        labels, finer = fits[best.name].labels, _best(fits, dividing)
        rest = fitter.points[labels == np.bincount(labels).argmax()]
        parts = min(max(finer.k - best.k + 1, 2), len(rest))
        if cut_lead(Fitter(rest, fitter.seed, fitter.runner), parts) > 0:
            best, examined = finer, dividing
    others = (one for one in examined if one.k != best.k)
    runner_up = max(others, key=lambda one: one.support.score, default=None)
    lead = best.support.score - runner_up.support.score if runner_up else np.inf
    margin = max(lead / SCORE_ERROR, 0)
    structure = cut_lead(fitter, best.k)
    if structure <= 0 and is_pinned:
        return KSelection(best, "no structure", None, structure)
    if structure <= 0:
        return KSelection(None, "no structure", best, -structure)
    return KSelection(
        best, "neighbours", runner_up if margin < structure else None, min(margin, structure)
    )


def _best(fits: Mapping[Hashable, Clustering], examined: list[Candidate]) -> Candidate:
    """Of several that score alike, the one most like the others."""
    scores = np.array([one.support.score for one in examined])
    near = [one for one in examined if one.support.score > scores.max() - 5 * SCORE_ERROR]
    best = examined[scores.argmax()]
    if best.support.agreement < _APART:
        labels = np.array([fits[one.name].labels for one in near])
        chances = softmax([one.support.score / SCORE_ERROR for one in near])
        best = near[(rand_indexes(labels, labels) @ chances).argmax()]
    return best


def _by_other_rows(rows: np.ndarray, labels: Ints) -> Ints:
    """Each row's nearest mean by angle, where its own cluster's is taken without it."""
    sums = smoothing.cluster_means(rows, labels) * np.bincount(labels)[:, None].astype(rows.dtype)
    squares, products = np.square(sums).sum(axis=1) + 1e-12, rows @ sums.T
    places, lengths = (np.arange(len(rows)), labels), np.einsum("ij,ij->i", rows, rows)
    own = products[places]
    products /= np.sqrt(squares)
    rest = np.maximum(squares[labels] - 2 * own + lengths, lengths / 100 + 1e-12)
    products[places] = (own - lengths) / np.sqrt(rest)
    return np.asarray(products.argmax(axis=1))


def _silhouette(rows: np.ndarray, labels: Ints) -> float:
    """Of rows of length 1, by their distances to the clusters' means."""
    means, places = smoothing.cluster_means(rows, labels), np.arange(len(rows))
    squares = rows @ (-2 * means.T)
    squares += np.square(means).sum(axis=1)
    own = squares[places, labels]
    squares[places, labels] = np.inf
    own, other = np.sqrt(np.maximum(1 + np.array([own, squares.min(axis=1)]), 1e-6))
    return float(((other - own) / np.maximum(own, other)).mean())


def agreement_with_kmeans(fitter: Fitter, labels: Ints) -> float:
    """The ARI with another method, which smooths nothing and starts elsewhere."""
    rng, k = np.random.default_rng(fitter.seed), labels.max() + 1
    picks = rng.permutation(len(labels))[: enough_rows(k)]
    rows = fitter.once(smoothing.centred).rows[picks].astype(float)
    fits = [lloyd(rows, spread_centres(rows, k, rng)).labels for _ in range(3 if k < 20 else 1)]
    return float(rand_indexes(labels[None, picks], np.array(fits)).max())
