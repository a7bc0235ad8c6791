"""How two partitions of the same rows stand to each other."""

import numpy as np

from dendroflow.core.rows import Ints

_NESTED = 0.9


def contingency(first: Ints, second: Ints) -> Ints:
    width = second.max() + 1
    cells = np.bincount(first * width + second, minlength=(first.max() + 1) * width)
    return cells.reshape(-1, width)


def refines(finer: Ints, coarser: Ints, share: float = _NESTED) -> bool:
    """Whether this share of the rows lie in the coarser cluster that holds most of their own."""
    return bool(contingency(finer, coarser).max(axis=1).sum() >= share * len(finer))


def numbered(labels: Ints) -> Ints:
    """From 0, without gaps."""
    return np.unique(labels, return_inverse=True)[1]
