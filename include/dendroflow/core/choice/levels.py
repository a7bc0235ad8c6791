"""Nested partitions around the chosen one."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage


class Level(NamedTuple):
    labels: Ints
    """A cluster, from 0, for each evaluated row."""
    confidence: float
    """From 0 to 1."""
    stability: Floats
    """For each cluster, from 0 to 1."""


def as_level(labels: Ints) -> Level:
    labels = np.unique(labels, return_inverse=True)[1]
    return Level(labels, np.nan, np.full(labels.max() + 1, np.nan))


def halves(rows: Floats) -> Ints:
    return cut(linkage(rows, "ward"), 2)


def levels_around(rows: Floats, labels: Ints) -> tuple[list[Level], int]:
    """The levels, coarsest first, and the place of `labels` among them."""
    k, largest = labels.max() + 1, labels == np.bincount(labels).argmax()
    levels = [labels]
    if k > 1 and len(np.unique(rows[largest], axis=0)) > 20:
        finer = labels.copy()
        finer[largest] = np.where(halves(rows[largest]), k, labels[largest])
        levels.append(finer)
    if k > 2:
        levels.insert(
            0, halves(np.array([rows[labels == at].mean(axis=0) for at in range(k)]))[labels]
        )
    return [as_level(each) for each in levels], int(k > 2)
