"""The model of bisecting k-means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dendroflow.core.rows import Floats, Ints


@dataclass(frozen=True, eq=False)
class Descent:
    """A row descends a tree of splits, as in bisecting k-means. It may miss the nearest leaf.

    Split s divides leaf `parents[s]` by the nearer of the two centres `centres[s]`. Rows that
    are nearer to the second become leaf s + 1.
    """

    centres: Floats
    parents: Ints
    labels: Ints
    """Each leaf's."""

    @classmethod
    def of_splits(cls, centres: Floats, parents: Ints) -> Self:
        return cls(centres, parents, np.arange(len(parents) + 1))

    @property
    def k(self) -> int:
        return len(self.labels)

    def predict(self, rows: Floats) -> Ints:
        members = [np.arange(len(rows))]
        for parent, (stay, leave) in zip(self.parents, self.centres, strict=True):
            own = members[parent]
            offsets = rows.take(own, axis=0) - (stay + leave) / 2
            leaves = offsets @ (leave - stay) > 0
            members[parent] = own[~leaves]
            members.append(own[leaves])
        labels = np.empty(len(rows), np.int64)
        for label, own in zip(self.labels, members, strict=True):
            labels[own] = label
        return labels

    def first(self, k: int) -> Self:
        """The model of the first k - 1 splits."""
        return self.of_splits(self.centres[: k - 1], self.parents[: k - 1])

    def merged(self, k: int) -> Ints:
        """The cluster of `first(k)` that holds each of this model's clusters."""
        owners = np.arange(self.k)
        for leaf in range(k, self.k):
            owners[leaf] = owners[self.parents[leaf - 1]]
        return owners[np.argsort(self.labels)]

    def keeping(self, clusters: Ints) -> Self:
        """With only these clusters, numbered in this order. A split with an empty side goes."""
        numbers = np.full(self.k, -1)
        numbers[clusters] = np.arange(len(clusters))
        # From the last split up: the kept leaf that stands for each branch, if it has one.
        heads = np.where(numbers[self.labels] >= 0, np.arange(self.k), -1)
        splits: list[tuple[int, int, int]] = []
        for split, parent in reversed(list(enumerate(self.parents))):
            if heads[parent] < 0:
                heads[parent] = heads[split + 1]
            elif heads[split + 1] >= 0:
                splits.insert(0, (split, heads[parent], heads[split + 1]))
        leaves = [heads[0], *(second for _, _, second in splits)]
        parents = np.array([leaves.index(first) for _, first, _ in splits], np.int64)
        centres = self.centres[[split for split, _, _ in splits]]
        return type(self)(centres, parents, numbers[self.labels[leaves]])
