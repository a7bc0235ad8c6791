"""The table of metrics. Each is an embedding of the rows, and a norm of the tile kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dendroflow.core.formulas import CHEBYSHEV, Formula
from dendroflow.core.metrics import bits, coordinates, sparse
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.metrics.gower import gower
from dendroflow.core.metrics.sparse import as_sparse_rows, is_sparse
from dendroflow.core.rows import EUCLIDEAN, MANHATTAN, SQUARED, as_rows, one_of
from dendroflow.core.sparse_tiles import GREATEST

__all__ = [
    "METRICS",
    "Embedding",
    "Rows",
    "embed",
    "has_centroids",
    "is_sparse",
    "metric_name",
    "reader",
]

Rows = Any
"""What a `reader` gives: a checked array of numbers, or sparse rows."""


class Metric(NamedTuple):
    aliases: tuple[str, ...]
    """SciPy's and scikit-learn's other spellings."""
    of_dense: Callable[[Rows], Embedding]
    of_sparse: Callable[[Rows], Embedding] | None
    has_centroids: bool = True
    is_spherical: bool = False
    """Whether its points lie on the unit sphere, each where its own row alone puts it."""


def _of_differences(aliases: tuple[str, ...], norm: Any, sparse_kind: int) -> Metric:
    return Metric(aliases, partial(coordinates.shifted, norm), partial(sparse.scaled, sparse_kind))


METRICS = {
    "euclidean": _of_differences(("l2", "euclid", "eu", "e"), EUCLIDEAN, EUCLIDEAN),
    "sqeuclidean": _of_differences(("sqeuclid", "sqe"), SQUARED, SQUARED),
    "manhattan": _of_differences(("cityblock", "l1", "cblock", "cb", "c"), MANHATTAN, MANHATTAN),
    "chebyshev": _of_differences(
        ("chebychev", "cheby", "cheb", "ch", "infinity"), Formula(CHEBYSHEV), GREATEST
    ),
    "cosine": Metric(("cos",), coordinates.cosine, sparse.cosine, is_spherical=True),
    "correlation": Metric(("co",), coordinates.correlation, sparse.correlation, is_spherical=True),
    "haversine": Metric((), coordinates.haversine, None, is_spherical=True),
    "hamming": Metric(
        ("matching", "hamm", "ha", "h"), bits.hamming, sparse.hamming, has_centroids=False
    ),
    "jaccard": Metric(("jacc", "ja", "j"), bits.jaccard, sparse.jaccard, has_centroids=False),
    "gower": Metric((), gower, None, has_centroids=False),
}
_ALIASES = {alias: name for name, metric in METRICS.items() for alias in metric.aliases}


def metric_name(metric: str) -> str:
    return one_of(metric, "metric", tuple(METRICS), _ALIASES)


def has_centroids(rows: Rows, metric: str) -> bool:
    """Whether a mean of the rows' points stands for them."""
    return METRICS[metric].has_centroids and not is_sparse(rows)


def reader(X: Any, metric: str) -> Callable[[Any], Rows]:
    """What checks X and gives its rows, and later those of new tables in the same codes."""
    if is_sparse(X):
        if not METRICS[metric].of_sparse:
            raise TypeError(f"{metric} distance takes no sparse matrix: pass X.toarray()")
        return as_sparse_rows
    if metric == "gower" or (metric == "hamming" and _may_hold_words(X)):
        from dendroflow.core.metrics.column_codes import ColumnCodes  # Imports pandas.

        codes = ColumnCodes(X, has_ranges=metric == "gower")
        return codes if metric == "gower" else partial(_complete_codes, codes)
    return as_rows if METRICS[metric].has_centroids else _as_whole_or_real


def embed(rows: Rows, metric: str) -> Embedding:
    chosen = METRICS[metric_name(metric)]
    return (chosen.of_sparse if chosen.of_sparse and is_sparse(rows) else chosen.of_dense)(rows)


def _may_hold_words(X: Any) -> bool:
    return np.asarray(X).dtype.kind in "OSUT"


def _complete_codes(codes: Callable[[Any], Rows], X: Any) -> Rows:
    return as_rows(codes(X))


def _as_whole_or_real(X: Any) -> Rows:
    """As float64, booleans would take eight times the room, and long codes would be rounded."""
    rows = np.asanyarray(X)
    is_whole = type(rows) is np.ndarray and rows.dtype.kind in "biu"
    return rows if is_whole and rows.ndim == 2 and rows.size else as_rows(X)
