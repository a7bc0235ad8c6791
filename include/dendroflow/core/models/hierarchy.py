"""A tree of clusters that labels any row at each of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dendroflow.core.models.division import Division
from dendroflow.core.rows import Floats, Ints


@dataclass(frozen=True, eq=False)
class Levels:
    """Nested partitions of a division's leaves, coarsest first. Arrays are (levels, leaves)."""

    found: Ints
    shown: Ints
    """As found, but with the clusters split that a user has asked to split."""
    stability: Floats
    """Of the cluster that each leaf was found in. NaN if it is unknown."""
    confidence: Floats
    """One figure a level."""
    recommended: int
    """The level that the division's own model gives."""
    published: int

    @classmethod
    def of(cls, found: Ints, stability: Floats, confidence: Floats, recommended: int) -> Self:
        return cls(found, found, stability, confidence, recommended, recommended)

    @classmethod
    def single(cls, k: int, stability: Floats | float = np.nan, confidence: float = np.nan) -> Self:
        return cls.of(np.arange(k)[None], np.full((1, k), stability), np.array([confidence]), 0)

    def __len__(self) -> int:
        return len(self.found)

    def of_leaves(self, leaves: Ints) -> Self:
        """For new leaves, each of which lies where this one of the old did."""
        found, shown = self.found[:, leaves], self.shown[:, leaves]
        return replace(self, found=found, shown=shown, stability=self.stability[:, leaves])

    def distinct(self) -> Self:
        """As found, without the levels that have come to repeat another, or to divide nothing."""
        ks = [len(np.unique(each)) for each in self.found]
        by_k = {k: at for at, k in enumerate(ks) if k > 1} | {
            ks[self.recommended]: self.recommended
        }
        kept = sorted(by_k.values())
        arrays = self.found[kept], self.stability[kept], self.confidence[kept]
        return self.of(*arrays, kept.index(self.recommended))


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A cluster is a set of leaves, and has one number on however many levels it stands.

    The first numbers are the labels of the division's own model.
    """

    division: Division
    levels: Levels

    @cached_property
    def holds(self) -> np.ndarray:
        """Whether a cluster holds a leaf, as (clusters, leaves)."""
        groups = [*map(tuple, self.division.groups())]
        for level in self.levels.found:
            groups += [tuple(np.flatnonzero(level == each)) for each in np.unique(level)]
        leaves = np.arange(self.division.leaves)
        return np.array([np.isin(leaves, group) for group in dict.fromkeys(groups)])

    @cached_property
    def parents(self) -> list[int | None]:
        """The smallest other cluster that holds each."""
        counts = self.holds.sum(axis=1)
        outer = (np.flatnonzero(self.holds[:, each].all(axis=1)) for each in self.holds)
        chains = (sorted(each.tolist(), key=lambda at: counts[at]) for each in outer)
        return [chain[1] if chain[1:] else None for chain in chains]

    @cached_property
    def clusters(self) -> Ints:
        """The cluster that each leaf is shown in, as (levels, leaves)."""
        return np.array([self._numbers(level) for level in self.levels.shown])

    @property
    def published(self) -> Ints:
        return np.asarray(self.clusters[self.levels.published])

    def children(self, cluster: int) -> list[int]:
        return [at for at, parent in enumerate(self.parents) if parent == cluster]

    def is_found(self, cluster: int) -> bool:
        """False for a part that only a user's split has made."""
        return any(cluster in self._numbers(level) for level in self.levels.found)

    def stability(self, cluster: int) -> float:
        for level, figures in zip(self.levels.found, self.levels.stability, strict=True):
            if (own := self._numbers(level) == cluster).any():
                return float(figures[own][0])
        return np.nan

    def in_order(self, leaf_sizes: Ints) -> list[int]:
        """The clusters by level, the published one first, and within a level the largest first."""
        sizes, found = self.holds @ leaf_sizes, self.levels.found
        groups = [self._numbers(each).tolist() for each in (found[self.levels.published], *found)]
        ranked = (
            sorted(set(group), key=lambda at: (-sizes[at], at))
            for group in [*groups, range(len(sizes))]
        )
        return list(dict.fromkeys(at for group in ranked for at in group))

    def probabilities(self, rows: Floats) -> tuple[Ints, Floats]:
        """The published clusters, and each row's probability of being in each."""
        division, leaves = self.division.down_to(self.published)
        clusters, places = np.unique(self.published[leaves], return_inverse=True)
        return clusters, division.probabilities(rows) @ np.eye(len(clusters))[places]

    def certainty(self, rows: Floats, leaves: Ints) -> Floats:
        """The probability of the published cluster that holds each row's leaf."""
        clusters, found = self.probabilities(rows)
        return found[np.arange(len(rows)), np.searchsorted(clusters, self.published)[leaves]]

    def publishing(self, level: int | None) -> Self:
        """With this level published, or else the recommended one, and no cluster split."""
        level = self.levels.recommended if level is None else level
        return replace(self, levels=replace(self.levels, shown=self.levels.found, published=level))

    def keeping(self, is_kept: np.ndarray) -> Self:
        """With only these leaves."""
        levels = self.levels.of_leaves(np.flatnonzero(is_kept)).distinct()
        return type(self)(self.division.keeping(is_kept), levels)

    def dividing(self, leaf: int, part: Division) -> Self:
        """With more leaves in this one's place, which no level shows yet."""
        copies = np.where(np.arange(self.division.leaves) == leaf, part.leaves, 1)
        levels = self.levels.of_leaves(np.arange(len(copies)).repeat(copies))
        return type(self)(self.division.dividing(leaf, part), levels)

    def splitting(self, clusters: Sequence[int]) -> Self:
        """With these clusters' children in their place, on the published level and below it."""
        shown = self.clusters.copy()
        for cluster in sorted(clusters, key=lambda at: -self.holds[at].sum()):
            for level in shown[self.levels.published :]:
                is_whole = level == cluster
                for child in self.children(cluster):
                    level[is_whole & self.holds[child]] = child
        return replace(self, levels=replace(self.levels, shown=shown))

    def trimmed(self) -> Self:
        """Without the parts that no level shows."""
        division, leaves = self.division.down_to(self.levels.shown[-1])
        return type(self)(division, self.levels.of_leaves(leaves))

    def _numbers(self, level: Ints) -> Ints:
        numbers = np.empty(len(level), np.int64)
        for each in np.unique(level):
            numbers[level == each] = (self.holds == (level == each)).all(axis=1).argmax()
        return numbers
