"""How far a table has moved from the rows that its clusters were fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage
from dendroflow.publishing.model.outliers import in_radii

_MOST_REGIONS = 16
_ROWS_A_REGION = 100
_RINGS = 0.5, 0.95
_CHANCE = 2
"""A cell's share may move by this many standard errors before it counts."""


@dataclass(frozen=True, eq=False)
class DriftHistogram:
    """Counts rows in cells: regions around centres, with three distance bands a region."""

    centres: Floats
    radii: Floats
    counts: Ints

    @classmethod
    def of(cls, points: Floats) -> Self:
        regions = min(max(len(points) // _ROWS_A_REGION, 1), _MOST_REGIONS)
        labels = cut(linkage(points, "ward"), regions)
        centres = np.array([points[labels == each].mean(axis=0) for each in range(regions)])
        nearest, reach = _located(centres, points)
        radii = np.zeros((regions, len(_RINGS)))
        for each in np.unique(nearest):
            radii[each] = np.quantile(reach[nearest == each], _RINGS)
        radii += 1e-6  # Rows of a few discrete values lie on the rings themselves.
        return cls(centres, radii, _counts(centres, radii, points))

    def distances(self, points: Floats) -> Floats:
        """Each point's distance from its region's centre, in units of the outer ring."""
        nearest = Nearest.of_centres(self.centres).predict(points)
        return in_radii(points, self.centres, self.radii[:, -1], nearest)

    def drift(self, points: Floats) -> float:
        """The share of the rows that lie in other cells than this histogram would have them."""
        counts = _counts(self.centres, self.radii, points)
        then, now = self.counts.sum(), counts.sum()
        change, pooled = counts / now - self.counts / then, (counts + self.counts) / (then + now)
        chance = _CHANCE * np.sqrt(pooled * (1 - pooled) * (1 / then + 1 / now))
        return float(max(np.maximum(side - chance, 0).sum() for side in (change, -change)))


def _located(centres: Floats, points: Floats) -> tuple[Ints, Floats]:
    nearest = Nearest.of_centres(centres).predict(points)
    return nearest, np.linalg.norm(points - centres[nearest], axis=1)


def _counts(centres: Floats, radii: Floats, points: Floats) -> Ints:
    nearest, reach = _located(centres, points)
    rings = radii.shape[1] + 1
    cells = nearest * rings + (reach[:, None] > radii[nearest]).sum(axis=1)
    return np.bincount(cells, minlength=len(centres) * rings)
