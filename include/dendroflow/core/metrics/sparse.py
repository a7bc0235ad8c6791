"""Each metric's embedding of `scipy.sparse` rows, which stay sparse."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from dendroflow.core.lanes import LANES
from dendroflow.core.metrics.coordinates import correlation as dense_correlation
from dendroflow.core.metrics.coordinates import refuse_constant_rows
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.rows import MANHATTAN, SQUARED, Floats, as_floats, power_of_two
from dendroflow.core.sparse_tiles import DIFFERING, SHARE_DIFFERING, SparseNorm
from dendroflow.core.tiles import sparse_scratch

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def as_sparse_rows(X: Any) -> "csr_array":
    """A copy that stores each row's non-zero values once, in the order of their columns."""
    from scipy.sparse import csr_array

    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table with rows and columns, but has shape {X.shape}")
    rows = csr_array(X, copy=True)
    rows.sum_duplicates()
    rows.data = as_floats(rows.data, "X")
    rows.eliminate_zeros()
    if not (is_finite := np.isfinite(rows.data)).all():
        at = is_finite.argmin()
        where = f"row {np.searchsorted(rows.indptr, at, 'right') - 1}, column {rows.indices[at]}"
        raise ValueError(f"X has {rows.data[at]} at {where}: every value must be finite")
    return rows


def scaled(kind: int, rows: "csr_array") -> Embedding:
    scale = power_of_two(np.abs(rows.data).max(initial=0.0))
    return _embedding(kind, rows, rows.data / scale, scale * scale if kind == SQUARED else scale)


def scaled_as_given(rows: "csr_array") -> Embedding:
    """For squared distances between rows that are in scale already."""
    return _embedding(SQUARED, rows, rows.data, 1.0)


def cosine(rows: "csr_array") -> Embedding:
    if not (lengths := np.diff(rows.indptr)).all():
        raise ValueError(f"row {lengths.argmin()} is all zeros, so it has no cosine distance")
    values = _below_one(rows)
    values /= np.repeat(np.sqrt(_row_sums(rows, values**2)), lengths)
    return _embedding(SQUARED, rows, values, 0.5)


def correlation(rows: "csr_array") -> Embedding:
    """Centring would fill the rows, so the norm takes their means off."""
    refuse_constant_rows(rows.min(axis=1).toarray(), rows.max(axis=1).toarray())
    values, lengths, width = _below_one(rows), np.diff(rows.indptr), rows.shape[1]
    # Only a row without zeros can have a mean that dwarfs its spread.
    if (is_full := np.repeat(lengths == width, lengths)).any():
        values[is_full] = dense_correlation(values[is_full].reshape(-1, width)).points.ravel()
    means = _row_sums(rows, values) / width
    squares = _row_sums(rows, (values - np.repeat(means, lengths)) ** 2)
    spreads = np.sqrt(squares + (width - lengths) * means**2)
    values /= np.repeat(spreads, lengths)
    return _embedding(SQUARED, rows, values, 0.5, means / spreads * np.sqrt(width))


def hamming(rows: "csr_array") -> Embedding:
    return _embedding(DIFFERING, rows, rows.data, 1 / rows.shape[1])


def jaccard(rows: "csr_array") -> Embedding:
    return _embedding(SHARE_DIFFERING, rows, np.ones(rows.nnz), 1.0)


def _below_one(rows: "csr_array") -> Floats:
    """The values, divided by a power of two for each row. No row is empty."""
    exponents = np.frexp(np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1]))[1]
    return np.asarray(np.ldexp(rows.data, -np.repeat(exponents, np.diff(rows.indptr))))


def _row_sums(rows: "csr_array", terms: Floats) -> Floats:
    sums, is_used = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    sums[is_used] = np.add.reduceat(terms, rows.indptr[:-1][is_used])
    return sums


def _embedding(
    kind: int, rows: "csr_array", values: Floats, unit: float, means: Floats | None = None
) -> Embedding:
    """Stores each distinct row once, in an order that does not depend on the given one."""
    entries = np.empty(rows.nnz, [("column", ">u4"), ("value", ">f8")])
    entries["column"], entries["value"] = _ranks(rows.indices), values
    keys = [entries[start:stop].tobytes() for start, stop in pairwise(rows.indptr.tolist())]
    distinct, inverse = np.unique(np.array(keys, dtype=object), return_inverse=True)
    entries = np.frombuffer(b"".join(distinct), entries.dtype)
    bounds = np.cumsum([0, *map(len, distinct)]) // entries.itemsize

    if kind == DIFFERING:
        sizes = np.diff(rows.indptr)
    else:
        sizes = _row_sums(rows, np.abs(values) if kind == MANHATTAN else values**2)
    means = np.zeros(len(sizes)) if means is None else means
    points = np.column_stack([bounds[inverse], bounds[inverse + 1], sizes, means])
    columns, values = entries["column"].astype(np.uint32), entries["value"].astype(np.float64)
    width = int(columns.max(initial=0)) + 1
    scratch = sparse_scratch(min(LANES * int(np.diff(bounds).max()), width) + 1, width)
    norm = SparseNorm(kind, columns, values, len(columns) // len(distinct), scratch)
    return Embedding(points, norm, unit)


def _ranks(columns: Any) -> Any:
    """Hashed features may number billions of columns, of which few are used."""
    is_narrow = columns.max(initial=0) < len(columns)
    return columns if is_narrow else np.unique(columns, return_inverse=True)[1]
