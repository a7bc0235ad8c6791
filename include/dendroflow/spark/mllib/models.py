"""Fitted models as NumPy arrays, which label new rows with no Spark."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from dendroflow.core.models import Descent, Gaussians
from dendroflow.core.rows import Floats, Ints

FORMAT = 1
_CACHED_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class Model:
    centres: Floats

    @property
    def k(self) -> int:
        return len(self.centres)

    def assign(self, points: Floats) -> Ints:
        """Each row's cluster, from 0 to k - 1."""
        raise NotImplementedError

    def arrays(self) -> dict[str, np.ndarray]:
        """All that `from_arrays` needs."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        values |= {"kind": type(self).__name__, "format": FORMAT}
        return {name: np.asarray(value) for name, value in values.items()}


def from_arrays(arrays: Mapping[str, Any]) -> Model:
    if int(arrays["format"]) > FORMAT:
        raise ValueError(f"a model of format {arrays['format']} needs a later Dendroflow")
    kind = {each.__name__: each for each in Model.__subclasses__()}[str(arrays["kind"])]
    return kind(**{each.name: np.asarray(arrays[each.name])[()] for each in fields(kind)})


@dataclass(frozen=True, eq=False)
class Centres(Model):
    """A row belongs to its nearest centre."""

    def assign(self, points: Floats) -> Ints:
        # Measured from the origin, the products would cancel on data with a large offset.
        origin = self.centres[0]
        centres = self.centres - origin
        halves = np.square(centres).sum(axis=1) / 2
        blocks = _blocks(points, max(self.centres.shape))
        return np.concatenate([(halves - (b - origin) @ centres.T).argmin(axis=1) for b in blocks])


@dataclass(frozen=True, eq=False)
class Splits(Model):
    """The splits of a `Descent`, in an order in which the first k - 1 are the model for k."""

    parents: Ints

    @property
    def k(self) -> int:
        return len(self.parents) + 1

    def first(self, k: int) -> "Splits":
        return Splits(self.centres[: k - 1], self.parents[: k - 1])

    def merged(self, k: int) -> Ints:
        """The cluster of `first(k)` that holds each of this model's clusters."""
        owners = np.arange(self.k)
        for cluster in range(k, self.k):
            owners[cluster] = owners[self.parents[cluster - 1]]
        return owners

    @property
    def descent(self) -> Descent:
        return Descent(self.centres, self.parents, np.arange(self.k))

    def assign(self, points: Floats) -> Ints:
        return self.descent.predict(points)


@dataclass(frozen=True, eq=False)
class Mixture(Model):
    """Gaussians with full covariances."""

    covariances: Floats
    weights: Floats
    sample_rows: int
    """How many rows it was fitted on."""

    def assign(self, points: Floats) -> Ints:
        return self.assess(points)[0]

    def assess(self, points: Floats) -> tuple[Ints, Floats]:
        """Each row's likeliest component, and its log density."""
        joints = map(self.gaussians.log_joint, _blocks(points, 4 * points.shape[1]))
        labels, densities = zip(*map(_best_and_total, joints), strict=True)
        return np.concatenate(labels), np.concatenate(densities)

    def bic(self, log_likelihood: float, rows: float) -> float:
        columns = self.centres.shape[1]
        parameters = self.k * (columns * (columns + 3) // 2 + 1) - 1
        return float(parameters * np.log(rows) - 2 * log_likelihood)

    @cached_property
    def gaussians(self) -> Gaussians:
        """In log space: MLlib's own model gives a distant row equal odds for all components."""
        return Gaussians.of(self.weights, self.centres, self.covariances)


def _best_and_total(logs: Floats) -> tuple[Ints, Floats]:
    top = logs.max(axis=1)
    return logs.argmax(axis=1), top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def _blocks(points: Floats, width: int) -> list[Floats]:
    """Runs of rows whose temporary arrays, `width` wide, stay in the processor's cache."""
    rows = max(_CACHED_VALUES // width, 256)
    return [points[start : start + rows] for start in range(0, max(len(points), 1), rows)]
