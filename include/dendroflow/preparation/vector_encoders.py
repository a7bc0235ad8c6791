"""Fits the encoding of a column of vectors, or of texts to embed."""

from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.plan import EmbeddedText, Feature, LeftOut, Vector
from dendroflow.preparation.settings import Preparation
from dendroflow.preparation.text_cache import vectors_of
from dendroflow.preparation.text_models import find_model
from dendroflow.preparation.vector_features import packed, read_texts
from dendroflow.sources.vectors import read_vectors

MOST_AXES = 128
_ROWS, _MOST_CELLS = 10_000, 8_000_000
_TESTED_ONE_IN = 5


def fit_vector(column: ColumnProfile, earlier: Feature | LeftOut | None) -> Vector:
    """Without a sound vector, the earlier encoding stays, and the gates will judge the night."""
    vectors = np.empty((0, 0))
    if length := column.vector_length:
        cells = _evenly(column.given, min(_ROWS, _MOST_CELLS // length))
        vectors, faults = read_vectors(cells, length)
        vectors = np.delete(vectors, list(faults), axis=0)
    if len(vectors):
        return Vector(name=column.name, **_encoding(vectors))
    if isinstance(earlier, Vector):
        return earlier.model_copy(update={"weight": 1})
    raise InputError(
        f"Column {column.name!r} has no vector with a direction: each is all zeros, or has a "
        "value that is no finite number"
    )


def fit_text(
    column: ColumnProfile, settings: Preparation, earlier: Feature | LeftOut | None
) -> EmbeddedText:
    """A model from the hub stays at the revision that the table began with."""
    known = earlier if isinstance(earlier, EmbeddedText) else None
    texts = _evenly(read_texts(column.cells, column.missing_words).drop_null(), _ROWS).to_pylist()
    if known and not texts:
        return known.model_copy(update={"weight": 1})
    if column.vector_length:
        raise InputError(f"text: column {column.name!r} holds vectors, which need no setting")
    if not texts:
        raise InputError(f"text: column {column.name!r} is empty")
    name, days = settings.text_model, settings.text_cache_days
    model = known.model if known and known.model.name == name else find_model(name)
    encoding = _encoding(vectors_of(texts, model, days).astype(float))
    return EmbeddedText(name=column.name, model=model, cache_days=days, **encoding)


def _evenly(cells: pa.ChunkedArray, most: int) -> pa.ChunkedArray:
    return cells.take(np.arange(0, len(cells), len(cells) // most + 1))


def _encoding(vectors: np.ndarray) -> dict[str, Any]:
    """Its widest direction gets the spread of one number, as in multiple factor analysis."""
    keys = vectors @ np.random.default_rng(0).normal(size=vectors.shape[1])
    _, firsts, counts = np.unique(keys.round(12), return_index=True, return_counts=True)
    distinct = vectors[firsts]  # In an order that is not the table's.
    axes, kept = _axes(distinct).astype(np.float16), np.ones(1)
    if axes.shape[1] < len(axes):
        # Axes suit the rows that they were fitted to better than any others.
        is_tested = np.arange(len(distinct)) % _TESTED_ONE_IN == 1
        tested = distinct[is_tested] @ _axes(distinct[~is_tested])
        kept = np.square(tested).sum(axis=1) if len(tested) else np.zeros(1)
    along = distinct @ axes
    centre = along.mean(axis=0)
    spread = np.linalg.eigvalsh((along - centre).T @ (along - centre))[-1] / len(along)
    return {
        "dimensions": len(axes),
        "axes": packed(axes),
        "centre": centre.round(6).tolist(),
        "scale": round(float(np.sqrt(max(spread, 0))), 6) or 1.0,
        "usual_kept": round(float(np.median(kept)), 4),
        "least_kept": round(float(np.quantile(kept, 0.01)), 4),
        "commonest_share": round(float((counts.max() - 1) / len(vectors)), 4),
    }


def _axes(vectors: np.ndarray) -> np.ndarray:
    """Not centred, so that what they keep of a vector follows from its features."""
    from dendroflow.core.algorithms.rescaling import widest_axes  # Its package loads the kernels.

    if vectors.shape[1] <= MOST_AXES:
        return np.eye(vectors.shape[1])
    axes = widest_axes(vectors, MOST_AXES)
    return np.asarray(axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])]))
