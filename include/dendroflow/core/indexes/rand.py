"""How far different families of algorithms find the same partitions."""

import numpy as np

from dendroflow.core.lanes import kernel
from dendroflow.core.rows import Floats, Ints


def rand_indexes(first: Ints, second: Ints) -> Floats:
    """The adjusted Rand index of each partition of `first`, a row, with each of `second`."""
    both = np.empty((len(first), len(second)))
    cells = np.empty((first.max() + 1) * (second.max() + 1), np.int64)
    _count_pairs(first.astype(np.int64), second.astype(np.int64), second.max() + 1, cells, both)
    rows = first.shape[1]
    own, other = (
        np.array([np.square(np.bincount(labels)).sum() - rows for labels in each], float)
        for each in (first, second)
    )
    chance = np.outer(own, other) / max(rows * (rows - 1), 1)
    most = (own[:, None] + other) / 2 - chance
    return np.divide(both - chance, most, out=np.ones_like(both), where=most > 0)


@kernel
def _count_pairs(first: Ints, second: Ints, width: int, cells: Ints, both: Floats) -> None:
    """The ordered pairs of rows that share a cluster in both partitions."""
    for one in range(len(first)):
        for other in range(len(second)):
            for cell in range(len(cells)):
                cells[cell] = 0
            pairs = 0
            for row in range(first.shape[1]):
                cell = first[one, row] * width + second[other, row]
                pairs += cells[cell]
                cells[cell] += 1
            both[one, other] = 2 * pairs
