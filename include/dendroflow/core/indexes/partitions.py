"""Checks the caller's labels, and numbers their clusters."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dendroflow.core.rows import Floats, Ints

MAX_CLUSTERS = 5_000
"""Some indexes keep a table with a cell for each pair of clusters."""
NOISE = -1
"""The label of a row in no cluster, as from `cut` or scikit-learn's DBSCAN."""


class LabelledRows(NamedTuple):
    """Weighted rows with their cluster in each of several partitions."""

    points: Floats
    weights: Floats
    codes: Ints
    """Shape (partitions, rows). Each partition numbers its clusters from 0."""

    def take(self, rows: Any) -> "LabelledRows":
        return LabelledRows(self.points[rows], self.weights[rows], self.codes[:, rows])


def as_codes(labels: Any, count: int, what: str, has_noise: bool = False) -> Ints:
    """Numbers labels of any type 0..k-1, in their sorted order. Noise, if any, stays -1."""
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.shape != (count,):
        raise ValueError(f"{what} has shape {values.shape}: give a label for each of {count} rows")
    codes, known = pd.factorize(values, sort=True)
    if codes.min() < 0:
        raise ValueError(f"{what} has no label for row {codes.argmin()}")
    if has_noise and (is_noise := known.astype(object) == NOISE).any():
        codes = np.where(is_noise, NOISE, np.cumsum(~is_noise) - 1)[codes]
    return codes.astype(np.int64, copy=False)


def as_partitions(partitions: Any, count: int) -> dict[Hashable, Ints]:
    if not isinstance(partitions, Mapping | pd.DataFrame):
        raise TypeError("partitions must map names to labels, as in {'k=3': labels}")
    coded = {}
    for name, labels in partitions.items():
        coded[name] = as_codes(labels, count, f"partition {name!r}", has_noise=True)
        check_cluster_count(name, int(coded[name].max()) + 1)
    return coded


def check_cluster_count(name: Hashable, clusters: int) -> None:
    if clusters > MAX_CLUSTERS:
        raise ValueError(
            f"partition {name!r} has {clusters:,} clusters or more: the limit is {MAX_CLUSTERS:,}"
        )


def atoms_of(codes: Ints) -> Ints:
    """Numbers the groups of rows that no partition separates."""
    atoms = np.zeros(codes.shape[1], dtype=np.int64)
    for partition in codes:
        atoms = pd.factorize(atoms * MAX_CLUSTERS + partition, sort=True)[0]
    return atoms


def totals(codes: Ints, values: Floats, k: int) -> Floats:
    """The sum of the values in each of k clusters."""
    return np.asarray(np.bincount(codes, values, k), dtype=np.float64)


def own_weight(weights: Floats) -> Floats:
    """What a row leaves out when it looks at the rest of its cluster: one copy of itself."""
    return np.minimum(weights, 1.0)
