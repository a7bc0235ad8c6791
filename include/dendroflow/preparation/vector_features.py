"""Turns a column of vectors, or of texts to embed, into its features."""

import base64
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.preparation.plan import EmbeddedText, Vector
from dendroflow.preparation.text_cache import vectors_of
from dendroflow.sources.numbers import MISSING_AMONG_WORDS, as_text, blank_missing
from dendroflow.sources.vectors import read_vectors

_CELLS_AT_ONCE = 2**22


def read_texts(cells: pa.ChunkedArray, missing_words: Sequence[str]) -> pa.ChunkedArray:
    """With nulls where they are blank."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    return blank_missing(text, missing_words, MISSING_AMONG_WORDS)


def vector_features(
    column: Vector, cells: pa.ChunkedArray, missing_words: Sequence[str]
) -> tuple[np.ndarray, dict[int, str]]:
    """As (rows, features), and why some rows are rejected. A blank text lies at the centre."""
    features, faults = np.zeros((len(cells), column.width)), dict[int, str]()
    axes, step = _unpacked(column.axes, column.dimensions), _CELLS_AT_ONCE // column.dimensions + 1
    for start in range(0, len(cells), step):
        part, own = cells.slice(start, step), features[start : start + step]
        if not isinstance(column, EmbeddedText):
            vectors, found = read_vectors(part, column.dimensions)
            own[:] = vectors @ axes - column.centre
            faults |= {start + at: f"column {column.name!r} holds {it}" for at, it in found.items()}
        elif given := (texts := read_texts(part, missing_words)).drop_null().to_pylist():
            vectors = vectors_of(given, column.model, column.cache_days)
            own[np.asarray(texts.is_valid())] = vectors @ axes - column.centre
    features *= column.weight / column.scale
    return features, faults


def kept_shares(column: Vector, features: np.ndarray) -> np.ndarray:
    """How much of each vector's squared length lies along the axes. A strange one has little."""
    along = features * (column.scale / column.weight) + column.centre
    return np.where(features.any(axis=1), np.square(along).sum(axis=1), column.usual_kept)


def packed(axes: np.ndarray) -> str:
    return base64.b64encode(axes.astype("<f2").tobytes()).decode()


@lru_cache(8)
def _unpacked(axes: str, dimensions: int) -> np.ndarray:
    return np.frombuffer(base64.b64decode(axes), "<f2").reshape(dimensions, -1).astype(float)
