"""Adds to a model the groups that were too rare for its sample."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dendroflow.core.models import ClusterModel
from dendroflow.core.models.borders import Borders
from dendroflow.core.models.division import Division
from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Floats, Ints

REACH = 1.25
"""In radii. A group has no bearing on any row that is farther from its centre."""
_SUREST = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class Balls:
    """In the space `rows / units`."""

    units: Floats
    centres: Floats
    radii: Floats

    def __len__(self) -> int:
        return len(self.radii)

    def __getitem__(self, picks: np.ndarray) -> Self:
        return type(self)(self.units, self.centres[picks], self.radii[picks])

    def distances(self, rows: Floats) -> Floats:
        """From each centre, as (rows, balls)."""
        points = rows / self.units
        offsets = (points - centre for centre in self.centres)
        return np.sqrt([np.einsum("ij,ij->i", each, each) for each in offsets]).T

    def nearest(self, rows: Floats) -> tuple[Ints, Floats]:
        """Each row's ball, and its distance in that ball's radii."""
        if not len(self):
            return np.zeros(len(rows), np.int64), np.full(len(rows), np.inf)
        distances = self.distances(rows) / self.radii
        return distances.argmin(axis=1), distances.min(axis=1)


@dataclass(frozen=True, eq=False)
class WithRareGroups:
    """A row within a ball is of that ball's group. Any other has its label from `base`."""

    base: ClusterModel
    borders: Borders | None
    """Those of `base`."""
    balls: Balls

    @property
    def k(self) -> int:
        return self.base.k + len(self.balls)

    def predict(self, rows: Floats) -> Ints:
        groups, distances = self.balls.nearest(rows)
        return np.where(distances < 1, self.base.k + groups, self.base.predict(rows))

    def probabilities(self, rows: Floats) -> Floats:
        """A group's is a half at its radius, and falls evenly to 0 at its reach."""
        groups, distances = self.balls.nearest(rows)
        shares = np.clip((REACH - distances) / (2 * (REACH - 1)), 0, _SUREST)[:, None]
        usual = Division(self.base, self.borders).probabilities(rows)
        return np.hstack(
            [usual * (1 - shares), shares * (groups[:, None] == range(len(self.balls)))]
        )

    def keeping(self, clusters: Ints) -> Self:
        """`clusters` must ascend."""
        usual = Division(self.base, self.borders).keeping(np.isin(range(self.base.k), clusters))
        rare = clusters[clusters >= self.base.k] - self.base.k
        return type(self)(usual.model, usual.borders, self.balls[rare])


def with_rare_groups(hierarchy: Hierarchy, balls: Balls) -> Hierarchy:
    """Each group is a further leaf, which stands alone on every level."""
    division, levels = hierarchy.division, hierarchy.levels
    model = WithRareGroups(division.model, division.borders, balls)

    def extended(clusters: Ints) -> Ints:
        added = clusters.max() + 1 + np.arange(len(balls))
        return np.hstack([clusters, np.tile(added, (len(levels), 1))])

    stability = np.hstack([levels.stability, np.full((len(levels), len(balls)), np.nan)])
    found, shown = extended(levels.found), extended(levels.shown)
    levels = replace(levels, found=found, shown=shown, stability=stability)
    return Hierarchy(Division(model, None, division.parts), levels)


def usual_division(division: Division) -> Division:
    """Without any rare groups, whose leaves are the last."""
    if not isinstance(model := division.model, WithRareGroups):
        return division
    parts = {label: part for label, part in division.parts.items() if label < model.base.k}
    return Division(model.base, model.borders, parts)
