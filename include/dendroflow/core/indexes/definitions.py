"""Every index: its formula, which end is best, and the facts that it needs.

To add an index, write one decorated function here. δ is the chosen metric.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from dendroflow.core.indexes.likelihood import relative_bic
from dendroflow.core.indexes.sums import ClusterSums, Spreads
from dendroflow.core.metrics import METRICS, metric_name
from dendroflow.core.precomputed import is_precomputed
from dendroflow.core.rows import Floats, one_of

SQUARED_METRICS = ("sqeuclidean", "cosine", "correlation")
"""Under these, mean distances between rows follow from cluster sums."""


class Needs(Flag):
    SUMS = auto()
    SCATTER = auto()
    SPREADS = auto()
    SILHOUETTES = auto()
    PAIR_SUMS = auto()
    EXTREMES = auto()
    LINKS = auto()


@dataclass
class Facts:
    """What the passes found about one partition. An index reads only what it declared."""

    sums: ClusterSums
    metric: str
    scale: float
    """A length in these facts, times this, is in the caller's unit."""
    spreads: Spreads = field(init=False)
    silhouette: float = field(init=False)
    pair_sums: Floats = field(init=False)
    gap: float = field(init=False)
    diameter: float = field(init=False)
    kept_links: Floats = field(init=False)

    @property
    def k(self) -> int:
        return len(self.sums.weight)

    @property
    def n(self) -> float:
        return float(self.sums.weight.sum())

    @property
    def apart(self) -> np.ndarray:
        """Selects the pairs of different clusters in a (k, k) table."""
        return ~np.eye(self.k, dtype=bool)

    @cached_property
    def centre_distances(self) -> Floats:
        return self.sums.centre_distances(self.metric)


class Index(NamedTuple):
    formula: Callable[[Facts], float]
    best: Literal["high", "low"] | None
    needs: Needs
    one_cluster: bool
    singletons: bool
    """With `one_cluster`: whether it has a value for that degenerate partition."""

    def value(self, facts: Facts) -> float:
        if facts.k == 1 and not self.one_cluster:
            return np.nan
        if not self.singletons and facts.sums.inner_pairs.max() <= 0:
            return np.nan
        return float(self.formula(facts))

    def is_linear(self, metric: str) -> bool:
        """Whether its cost grows with the rows, and not with the pairs of rows."""
        means = Needs.SILHOUETTES | Needs.PAIR_SUMS if metric not in SQUARED_METRICS else Needs(0)
        return not self.needs & (means | Needs.EXTREMES | Needs.LINKS)


INDEXES: dict[str, Index] = {}
_AGREEMENTS = ("ari", "nmi")
_Formula = Callable[[Facts], float]


def _index(
    best: Literal["high", "low"] | None,
    needs: Needs,
    *,
    one_cluster: bool = False,
    singletons: bool = False,
) -> Callable[[_Formula], _Formula]:
    def register(formula: _Formula) -> _Formula:
        INDEXES[formula.__name__] = Index(formula, best, needs, one_cluster, singletons)
        return formula

    return register


def _ratio(separation: float, spread: float) -> float:
    """No separation is worthless, however tight the clusters."""
    if separation == 0:
        return 0.0
    return separation / spread if spread > 0 else np.inf


@_index("high", Needs.SILHOUETTES, singletons=True)
def silhouette(facts: Facts) -> float:
    """Mean of (b - a) / max(a, b): a is the mean δ within, b to the nearest other cluster."""
    return facts.silhouette


@_index("high", Needs.PAIR_SUMS)
def dunn_average(facts: Facts) -> float:
    """Least mean δ between two clusters over the greatest mean δ within one."""
    weight, pairs = facts.sums.weight, facts.sums.inner_pairs
    between = facts.pair_sums / np.outer(weight, weight)
    within = facts.pair_sums.diagonal()[pairs > 0] / pairs[pairs > 0]
    return _ratio(between[facts.apart].min(), within.max())


@_index("high", Needs.EXTREMES)
def dunn(facts: Facts) -> float:
    """Least δ between rows of different clusters over the greatest diameter."""
    return _ratio(facts.gap, facts.diameter)


@_index("high", Needs.SPREADS)
def bd_silhouette(facts: Facts) -> float:
    """(inter - intra) / max: the mean δ between centroids, and from rows to their own."""
    inter = facts.centre_distances[facts.apart].mean()
    intra = facts.spreads.summed.sum() / facts.n
    return _ratio(inter - intra, max(inter, intra))


@_index("high", Needs.SPREADS)
def bd_dunn(facts: Facts) -> float:
    """Least δ between centroids over the greatest δ from a row to its own."""
    return _ratio(facts.centre_distances[facts.apart].min(), facts.spreads.radius)


@_index("low", Needs.SPREADS)
def davies_bouldin(facts: Facts) -> float:
    """Mean over clusters of the worst ratio of two spreads to the δ between the centroids."""
    distances = np.where(facts.apart, facts.centre_distances, np.inf)
    if not distances.all():
        return np.inf
    spread = facts.spreads.summed / facts.sums.weight
    return float(((spread + spread[:, None]) / distances).max(axis=1).mean())


@_index("high", Needs.SUMS)
def calinski_harabasz(facts: Facts) -> float:
    """Between- over within-cluster sum of squares, times (n - k) / (k - 1)."""
    if facts.n <= facts.k:
        return np.nan
    steps = facts.sums.centroid - facts.sums.pooled().centroid
    between = facts.sums.weight @ np.square(steps).sum(axis=1)
    return _ratio(between, facts.sums.squares.sum()) * (facts.n - facts.k) / (facts.k - 1)


@_index(None, Needs.SUMS, one_cluster=True, singletons=True)
def cohesion(facts: Facts) -> float:
    """Within-cluster sum of squares over n. It falls with k, so it prefers nothing."""
    return float(facts.sums.squares.sum()) / facts.n * facts.scale * facts.scale


@_index("high", Needs.LINKS)
def connectivity(facts: Facts) -> float:
    """Mean over clusters of the share of their links to near rows that stay in the cluster."""
    return float(facts.kept_links.mean())


@_index("low", Needs.SCATTER, one_cluster=True)
def bic(facts: Facts) -> float:
    """BIC with a Gaussian for each cluster, less that of one Gaussian for all rows."""
    return relative_bic(facts.sums)


def index_names(indexes: Iterable[str] | str) -> list[str]:
    given = [indexes] if isinstance(indexes, str) else indexes
    return list(dict.fromkeys(one_of(name, "index", tuple(INDEXES), {}) for name in given))


def linear_indexes(metric: str = "euclidean") -> list[str]:
    """The indexes that are exact at any number of rows, in time linear in them.

    Example:
        >>> "silhouette" in linear_indexes(), "silhouette" in linear_indexes("sqeuclidean")
        (False, True)
    """
    if is_precomputed(metric) or not METRICS[metric_name(metric)].has_centroids:
        return []
    return [name for name, index in INDEXES.items() if index.is_linear(metric_name(metric))]


def best_partition(scores: pd.DataFrame, index: str) -> Hashable | None:
    """The name of the row that the index prefers: the first on a tie, None if there is none.

    An undefined score is never preferred, nor is an infinitely bad one.

    Example:
        >>> from dendroflow import score
        >>> partitions = {"odd": [0, 1, 0, 1], "near": [0, 0, 1, 1]}
        >>> best_partition(score([[0], [1], [5], [6]], partitions), "silhouette")
        'near'
    """
    index = one_of(index, "index", (*INDEXES, *_AGREEMENTS), {})
    best = "high" if index in _AGREEMENTS else INDEXES[index].best
    merits = scores[index].to_numpy(dtype=float) * (-1 if best == "low" else 1)
    if best is None or not (merits > -np.inf).any():
        return None
    name: Hashable = scores.index.tolist()[np.nanargmax(merits)]
    return name
