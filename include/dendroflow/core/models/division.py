"""A model whose clusters may each be divided by a further model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from dendroflow.core.models import ClusterModel, Gaussians, Nearest
from dendroflow.core.models.borders import Borders
from dendroflow.core.rows import Floats, Ints

_AGREEMENT = 0.99
_ROWS_A_FEATURE = 5


@dataclass(frozen=True, eq=False)
class Division:
    """The clusters that are not divided are its leaves, which are numbered depth first."""

    model: ClusterModel
    borders: Borders | None
    """None if the model has probabilities of its own."""
    parts: Mapping[int, "Division"] = field(default_factory=dict)
    """By the label that they divide."""

    @classmethod
    def of(cls, model: ClusterModel, rows: Floats, labels: Ints | None = None) -> "Division":
        """`rows` are a sample with rows of each cluster, and `labels` the model's for them."""
        if hasattr(model, "probabilities"):
            return cls(model, None)
        labels = model.predict(rows) if labels is None else labels
        if isinstance(model, Nearest) and len(model.rows) == model.k:
            centres = model.rows[np.argsort(model.labels), None]
            return cls(model, Borders.of_centres(centres, rows, labels))
        return cls(model, Borders.of_rows(rows, labels))

    @classmethod
    def giving(cls, labels: Ints, rows: Floats) -> "Division":
        """With the cheapest model that gives the rows these labels, numbered without a gap."""
        for model in _cheap_models(rows, labels):
            found = model.predict(rows)
            hits = np.bincount(labels, found == labels) / np.bincount(labels)
            if (found == labels).mean() >= _AGREEMENT and hits.min() > 0.9:
                # Gaussians can part rows that are far from Gaussian, but would misjudge the odds.
                return cls(model, Borders.of_rows(rows, found))
        return cls.of(Nearest(rows, labels), rows, labels)

    @cached_property
    def starts(self) -> Ints:
        """Each label's first leaf, and then the number of leaves."""
        sizes = [self.parts[at].leaves if at in self.parts else 1 for at in range(self.model.k)]
        return np.cumsum([0, *sizes])

    @property
    def leaves(self) -> int:
        return int(self.starts[-1])

    @property
    def labels(self) -> Ints:
        """The model's label for each leaf."""
        return np.arange(self.model.k).repeat(np.diff(self.starts))

    def groups(self, first: int = 0) -> Iterator[range]:
        """The leaves of each of the model's clusters, and then those of the parts' clusters."""
        yield from (range(*ends) for ends in pairwise((first + self.starts).tolist()))
        for label, part in sorted(self.parts.items()):
            yield from part.groups(first + self.starts[label])

    def predict(self, rows: Floats) -> Ints:
        """Each row's leaf."""
        labels = self.model.predict(rows)
        leaves = self.starts[labels]
        for label, part in self.parts.items():
            own = np.flatnonzero(labels == label)
            leaves[own] += part.predict(rows[own])
        return leaves

    def probabilities(self, rows: Floats) -> Floats:
        """As (rows, leaves)."""
        found = (self.borders or self.model).probabilities(rows)  # type: ignore[union-attr]
        found = found[:, self.labels] if self.parts else found
        for label, part in self.parts.items():
            found[:, self._leaves_of(label)] *= part.probabilities(rows)
        return np.asarray(found)

    def likeliest(self, probabilities: Floats) -> Ints:
        """Each row's leaf, by the likeliest cluster, then its likeliest part, and so on."""
        labels = np.add.reduceat(probabilities, self.starts[:-1], axis=1).argmax(axis=1)
        leaves = self.starts[labels]
        for label, part in self.parts.items():
            own = labels == label
            leaves[own] += part.likeliest(probabilities[own, self._leaves_of(label)])
        return np.asarray(leaves)

    def dividing(self, leaf: int, part: "Division") -> "Division":
        label = int(self.labels[leaf])
        if label in self.parts:
            part = self.parts[label].dividing(leaf - self.starts[label], part)
        return replace(self, parts={**self.parts, label: part})

    def keeping(self, is_kept: np.ndarray) -> "Division":
        """With only these leaves, in the same order."""
        labels, parts = np.unique(self.labels[is_kept]), {}
        for number, label in enumerate(labels):
            if (own := is_kept[self._leaves_of(label)]).sum() > 1:
                part = self.parts[label].keeping(own)
                parts[number] = part if part.model.k > 1 else part.parts[0]
        if len(labels) == self.model.k:
            return replace(self, parts=parts)
        return Division(
            self.model.keeping(labels), self.borders and self.borders.keeping(labels), parts
        )

    def down_to(self, clusters: Ints) -> tuple["Division", Ints]:
        """Without the parts whose leaves share one of `clusters`, and an old leaf for each new."""
        parts, leaves = {}, []
        for label, start in enumerate(self.starts[:-1]):
            within = np.zeros(1, np.int64)
            if np.ptp(own := clusters[self._leaves_of(label)]):
                parts[label], within = self.parts[label].down_to(own)
            leaves.append(start + within)
        return replace(self, parts=parts), np.concatenate(leaves)

    def refitted(self, rows: Floats, leaves: Ints) -> "Division":
        """The same leaves for rows on other scales. Each leaf must have some."""
        labels = self.labels[leaves]
        parts = {
            label: part.refitted(
                rows[labels == label], leaves[labels == label] - self.starts[label]
            )
            for label, part in self.parts.items()
        }
        return replace(self.giving(labels, rows), parts=parts)

    def _leaves_of(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label + 1])


def _cheap_models(rows: Floats, labels: Ints) -> Iterator[ClusterModel]:
    groups = [rows[labels == label] for label in range(labels.max() + 1)]
    means, shares = [each.mean(axis=0) for each in groups], np.bincount(labels) / len(rows)
    yield Nearest.of_centres(means)
    if min(map(len, groups)) >= _ROWS_A_FEATURE * rows.shape[1]:
        spreads = np.array([np.atleast_2d(np.cov(each.T)) for each in groups])
        ridge = np.eye(rows.shape[1]) * rows.var(axis=0).mean() / 1000
        yield Gaussians.of(shares, means, spreads + ridge)
