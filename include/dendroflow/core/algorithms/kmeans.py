"""k-means, from the better of two starts: Ward's clusters, and k-means++."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.lanes import kernel
from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage

_MOST_STEPS = 100


class Centres(NamedTuple):
    centres: Floats
    labels: Ints
    explained: float
    """The sum of squares between the clusters. The greater, the tighter they are."""


def fit(fitter: Fitter, ks: Sequence[int]) -> Iterator[Nearest]:
    for k in ks:
        if k <= fitter.most_centres:
            centres = fitter.once(best_kmeans, k).centres
            yield Nearest.of_centres(centres + fitter.model_rows.mean(axis=0))


def best_kmeans(fitter: Fitter, k: int) -> Centres:
    """Of the model rows, less their mean."""
    rows, rng = fitter.once(_centred_rows), np.random.default_rng([fitter.seed, k])
    starts = means(rows, cut(fitter.once(_ward_tree), k)), spread_centres(rows, k, rng)
    return max((lloyd(rows, start) for start in starts), key=lambda each: each.explained)


def means(rows: Floats, labels: Ints) -> Floats:
    members = labels == np.unique(labels)[:, None]
    return np.asarray(members @ rows / members.sum(axis=1, keepdims=True))


def lloyd(rows: Floats, centres: Floats) -> Centres:
    """Lloyd's algorithm on rows that lie around the origin. An empty cluster keeps its centre."""
    centres, labels = centres.copy(), np.full(len(rows), -1)
    sums, sizes = np.zeros_like(centres), np.zeros(len(centres))
    for _ in range(_MOST_STEPS):
        offsets = np.einsum("ij,ij->i", centres, centres) / 2
        if not _move_rows(rows, rows @ centres.T, offsets, labels, sums, sizes):
            break
        np.divide(sums, sizes[:, None], out=centres, where=sizes[:, None] > 0)
    return Centres(centres, labels, float((sums * centres).sum()))


def spread_centres(rows: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each next centre is the best of a few rows far from the others."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    picks, nearest = [], np.full(len(rows), np.inf)
    trials = rng.integers(len(rows), size=1)
    for _ in range(k):
        squares = np.clip(lengths[trials, None] + lengths - 2 * rows[trials] @ rows.T, 0, nearest)
        best = squares.sum(axis=1).argmin()
        picks.append(trials[best])
        nearest = squares[best]
        running = np.cumsum(nearest)
        trials = np.searchsorted(running, rng.random(2 + int(np.log(k))) * running[-1])
    return rows[picks]


@kernel
def _move_rows(
    rows: Floats, products: Floats, offsets: Floats, labels: Ints, sums: Floats, sizes: Floats
) -> int:
    """Moves each row to its nearest centre, and counts those that moved."""
    moved = 0
    for row in range(len(rows)):
        nearest, best = 0, -np.inf
        for centre in range(len(offsets)):
            closeness = products[row, centre] - offsets[centre]
            if closeness > best:
                nearest, best = centre, closeness
        last = labels[row]
        if nearest == last:
            continue
        moved, labels[row] = moved + 1, nearest
        for cluster, sign in ((nearest, 1), (last, -1)):
            if cluster >= 0:
                sizes[cluster] += sign
                for column in range(rows.shape[1]):
                    sums[cluster, column] += sign * rows[row, column]
    return moved


def _centred_rows(fitter: Fitter) -> Floats:
    return np.ascontiguousarray(fitter.model_rows - fitter.model_rows.mean(axis=0))


def _ward_tree(fitter: Fitter) -> Floats:
    return linkage(fitter.model_rows, "ward", runner=fitter.runner)
