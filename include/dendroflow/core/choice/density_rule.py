"""The answer that densities give.

Clusters are groups of rows with a valley between them. Of the candidates whose every boundary
lies in a valley, the one with the most clusters wins, and the deeper valley breaks a tie. Clouds
that overlap leave only a shallow valley, so the Gaussian mixture with the best ICL is also
considered. It wins if it has more clusters, and either its extra boundaries dip along the lines
between its centres or the valleys left nearly all rows in one cluster. If there is no valley,
and no mixture beats a single Gaussian or an evenly filled box, k is 1.
"""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from dendroflow.core.choice.agreement import Support
from dendroflow.core.choice.valleys import Boundaries
from dendroflow.core.rows import Floats, Ints

VALLEY = 1.5
"""The bar that a valley's depth must clear, in standard errors."""
CURVE = 3.0
"""The bar between thin curves, which one chance gap is enough to break."""
CURVE_SHARE = 0.7
"""That higher bar is at most this share of the deepest valley in the table."""
DIP = 1.0
"""The bar for the mean dip at a mixture's extra boundaries."""
NEARLY_ALL = 0.9

Basis = Literal["valleys", "mixture", "agreement", "neighbours", "no structure"]


class Candidate(NamedTuple):
    name: Hashable
    k: int
    largest_share: float
    support: Support
    valley: float = np.nan
    """The depth at its shallowest boundary."""
    clearance: float = -np.inf
    connectivity: float = np.nan
    """Only of those whose every boundary is a valley."""
    icl: float = np.nan
    """Less that of a single cluster. NaN for all but mixtures."""
    dips: Floats | None = None
    """Shallowest first. Only the best mixture has them."""

    @classmethod
    def of(cls, name: Hashable, labels: Ints, support: Support) -> "Candidate":
        sizes = np.bincount(labels)
        return cls(name, int(np.count_nonzero(sizes)), sizes.max() / len(labels), support)


_Alternative = tuple[float, Candidate | None]
"""How far another answer is from winning, and that answer."""


class KSelection(NamedTuple):
    winner: Candidate | None
    """None stands for a single cluster."""
    basis: Basis
    runner_up: Candidate | None
    margin: float
    """How far the evidence would have to move to give the runner-up, in standard errors."""


def clearances(partitions: Sequence[Boundaries], is_straight: bool) -> list[float]:
    """By how much each partition's weakest boundary clears its bar."""
    deepest = max(each.depth.min() for each in partitions)
    # Curves that run side by side have long valleys, which need not be deep. A line has none.
    highest = CURVE if is_straight else max(CURVE_SHARE * deepest, VALLEY)
    return [
        float((depth - np.minimum(VALLEY + (CURVE - VALLEY) * thinness, highest)).min())
        for _, depth, thinness in partitions
    ]


def decide(candidates: Sequence[Candidate]) -> KSelection:
    finest = finest_of(candidates)
    mixture = next((one for one in candidates if one.dips is not None), None)
    lead = mixture_lead(mixture, finest)
    alternatives: list[_Alternative]
    if mixture and lead > 0 and (finest is None or mixture.k > finest.k):
        alternatives = [
            (_z_score(one.icl - mixture.icl), one) for one in candidates if np.isfinite(one.icl)
        ]
        return _selection(mixture, "mixture", [(lead, finest), *alternatives])

    k = finest.k if finest else 1
    alternatives = [(-one.clearance, one) for one in candidates if one.k > k]
    if mixture and mixture.k > k:
        alternatives.append((-lead, mixture))
    if finest is None:
        return _selection(None, "no structure", alternatives)
    coarser = finest_of([one for one in candidates if one.k < k])
    support = max(one.clearance for one in candidates if one.k == k)
    if mixture and mixture.k == k:
        support = max(support, mixture_lead(mixture, coarser))
    return _selection(finest, "valleys", [(support, coarser), *alternatives])


def finest_of(candidates: Sequence[Candidate], margin: float = 0) -> Candidate | None:
    separated = (one for one in candidates if one.clearance > margin)
    return max(separated, key=lambda one: (one.k, one.clearance, one.connectivity), default=None)


def mixture_lead(mixture: Candidate | None, coarser: Candidate | None) -> float:
    """Above 0 if the best mixture should replace a partition of fewer clusters."""
    if mixture is None or mixture.dips is None:
        return -np.inf
    gain = _z_score(-mixture.icl)
    if coarser is None or coarser.largest_share > NEARLY_ALL or coarser.k >= mixture.k:
        return gain
    return min(gain, float(mixture.dips[: mixture.k - coarser.k].mean()) - DIP)


def _selection(
    winner: Candidate | None, basis: Basis, alternatives: list[_Alternative]
) -> KSelection:
    others = (one for one in alternatives if not (winner and one[1] and one[1].k == winner.k))
    margin, runner_up = min(others, key=lambda one: one[0])
    return KSelection(winner, basis, runner_up, float(margin))


def _z_score(deviance: float) -> float:
    """A difference in twice the log-likelihood is the square of a z-score."""
    return float(np.sign(deviance) * np.sqrt(abs(deviance)))
