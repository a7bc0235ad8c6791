"""Hamming and Jaccard, on rows packed into bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.formulas import HAMMING, JACCARD, Formula
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.rows import Floats

# A word's top byte is fixed, so that it reads as an ordinary float64 wherever points are sorted.
_BYTES_A_WORD, _TOP_BYTE = 7, 0x3F


def hamming(rows: NDArray[Any]) -> Embedding:
    codes = _codes(rows)
    planes = [_words(codes & (1 << bit)) for bit in range(int(codes.max()).bit_length() or 1)]
    points = np.stack(planes, axis=2).reshape(len(rows), -1)
    return Embedding(points, Formula(HAMMING, len(planes)), 1 / rows.shape[1])


def jaccard(rows: NDArray[Any]) -> Embedding:
    is_set = rows != 0
    return Embedding(np.column_stack([_words(is_set), is_set.sum(axis=1)]), Formula(JACCARD), 1.0)


def _codes(rows: NDArray[Any]) -> NDArray[Any]:
    """Numbers each column's values from 0."""
    is_above = rows != rows.min(axis=0)
    codes = is_above.view(np.uint8)
    for column in np.flatnonzero((is_above & (rows != rows.max(axis=0))).any(axis=0)):
        values, numbers = np.unique(rows[:, column], return_inverse=True)
        codes = codes.astype(np.result_type(codes, np.min_scalar_type(len(values))), copy=False)
        codes[:, column] = numbers
    return codes


def _words(is_set: NDArray[Any]) -> Floats:
    packed = np.packbits(is_set, axis=1)
    packed = np.pad(packed, ((0, 0), (0, -packed.shape[1] % _BYTES_A_WORD)))
    words = np.full((len(packed), packed.shape[1] // _BYTES_A_WORD, 8), _TOP_BYTE, np.uint8)
    words[:, :, :_BYTES_A_WORD] = packed.reshape(len(packed), -1, _BYTES_A_WORD)
    return words.view("<f8")[:, :, 0].astype(np.float64, copy=False)
