"""Samples of distinct rows that depend on their values alone, not on order or partitioning."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import kernel
from dendroflow.core.rows import Floats


class HashSample(NamedTuple):
    """The rows with the lowest keys, ascending."""

    keys: Floats
    rows: Floats


def draw(rows: Floats, size: int, odds: Floats | float = 1.0, salt: int = 0) -> HashSample:
    """Up to `size` distinct rows, each drawn in proportion to its odds, and never with odds 0."""
    uniform = np.empty(len(rows))
    _hash_rows(np.ascontiguousarray(rows).view(np.uint64), np.uint64(salt), uniform)
    with np.errstate(divide="ignore", over="ignore"):
        return _lowest(-np.log(uniform) / odds, rows, size)


def combine(a: HashSample, b: HashSample, size: int) -> HashSample:
    """The sample that `draw` gives on the rows behind both."""
    return _lowest(np.concatenate([a.keys, b.keys]), np.concatenate([a.rows, b.rows]), size)


def _lowest(keys: Floats, rows: Floats, size: int) -> HashSample:
    keys, places = np.unique(keys, return_index=True)
    count = min(size, int(np.isfinite(keys).sum()))
    return HashSample(keys[:count], rows[places[:count]])


@kernel
def _hash_rows(bits: NDArray[np.uint64], salt: np.uint64, uniform: Floats) -> None:
    """Gives each row a number in (0, 1), with SplitMix64's mixing step for each value."""
    for row in range(len(bits)):
        state = salt
        for value in bits[row]:
            unsigned_zero = value if value << np.uint64(1) else np.uint64(0)
            state = (state ^ unsigned_zero) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        uniform[row] = ((state >> np.uint64(12)) + 0.5) / 2.0**52
