"""Clusters of the graph that links each row to its nearest, from how a random walk spreads."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array

from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.algorithms.kmeans import lloyd
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage

_LEAST_VECTORS = 32
_ROUNDS, _DEGREE = 4, 24
_WALK_STEPS = 8


def fit_spectral(fitter: Fitter, ks: Sequence[int]) -> Iterator[Ints]:
    """k-means on the first k eigenvectors, started from the rows that span them best."""
    _, vectors = _spectrum_for(fitter, ks)
    for k in ks:
        if k <= vectors.shape[1]:
            rows = _unit(vectors[:, :k])
            spanning = qr(vectors[:, :k].T, mode="r", pivoting=True, check_finite=False)[1][:k]
            yield lloyd(rows, rows[spanning]).labels[fitter.nearest_model_row]


def fit_walks(fitter: Fitter, ks: Sequence[int]) -> Iterator[Ints]:
    """Ward's tree of where short walks from each row end."""
    values, vectors = _spectrum_for(fitter, ks)
    tree = linkage(_unit(vectors * values**_WALK_STEPS), "ward", runner=fitter.runner)
    return (cut(tree, k)[fitter.nearest_model_row] for k in ks if k <= fitter.most_centres)


def _spectrum_for(fitter: Fitter, ks: Sequence[int]) -> tuple[Floats, Floats]:
    return fitter.once(_spectrum, max(_LEAST_VECTORS, max(ks) + 8))


def _spectrum(fitter: Fitter, count: int) -> tuple[Floats, Floats]:
    """The graph's leading eigenvalues and vectors, by Chebyshev-filtered subspace iteration.

    Lanczos would miss the repeated eigenvalues of a graph in pieces, and crawl on long thin ones.
    """
    graph = _normalised_graph(fitter)
    rows = graph.shape[0]
    vectors = np.random.default_rng(fitter.seed).normal(size=(rows, min(count, rows)))
    damped_below = 0.0
    for degree in 2, *[_DEGREE] * _ROUNDS:
        centre, radius = (damped_below - 1) / 2, (damped_below + 1) / 2
        # A higher degree would lose all but the first vectors to rounding.
        degree = min(degree, int(16 / np.arccosh((1 - centre) / radius)))
        before, vectors = vectors, (graph @ vectors - centre * vectors) / radius
        for _ in range(degree - 1):
            before, vectors = vectors, (graph @ vectors - centre * vectors) * (2 / radius) - before
        vectors = qr(vectors, mode="economic", check_finite=False)[0]
        values, turn = np.linalg.eigh(vectors.T @ (graph @ vectors))
        vectors, damped_below = vectors @ turn, np.clip(values[0], 0, 0.999)
    return values[::-1], vectors[:, ::-1]


def _normalised_graph(fitter: Fitter) -> csr_array:
    """Links weigh less the further down a row's list they are, and more if both list them."""
    rows = len(fitter.model_rows)
    nearest = fitter.model_neighbours[:, : max(rows // 10, 2)]
    count = nearest.shape[1]
    weights = np.tile(1 / np.sqrt(np.arange(1, count + 1)), rows)
    graph = csr_array((weights, nearest.ravel(), np.arange(rows + 1) * count), (rows, rows))
    graph = graph + graph.T
    scales = 1 / np.sqrt(graph.sum(axis=1))
    return csr_array(graph * scales * scales[:, None])


def _unit(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300))
