"""Two-sample statistics, and how large chance alone makes them."""

import numpy as np
import scipy  # It loads scipy.stats on first use, and a first night has no gates.

from dendroflow.core.rows import Floats

CHANCE = 1e-5
"""How often a test may fire on two samples of one population. A night runs hundreds."""


def standard_error(then: int, now: int) -> float:
    """Of the difference between two samples' means, in standard deviations."""
    return float(np.sqrt(1 / max(then, 1) + 1 / max(now, 1)))


def distance(before: Floats, after: Floats) -> float:
    """Kolmogorov and Smirnov's: the widest gap between two cumulative distributions."""
    if not (len(before) and len(after)):
        return 0.0
    # Single precision, so that values which are equal but for a rounding error count as ties.
    with np.errstate(over="ignore"):
        samples = [np.sort(each.astype(np.float32)) for each in (before, after)]
    marks = np.concatenate(samples)
    one, other = (np.searchsorted(each, marks, "right") / len(each) for each in samples)
    return float(np.abs(one - other).max())


def chance_distance(before: Floats, after: Floats, chance: float = CHANCE) -> float:
    return float(np.sqrt(-np.log(chance / 2) / 2)) * standard_error(len(before), len(after))


def has_risen(
    then: float, now: float, rows_then: int, rows_now: int, chance: float = CHANCE
) -> bool:
    """Whether a share rose by more than chance, by Fisher's exact test."""
    earlier, later = round(then * rows_then), round(now * rows_now)
    return bool(
        scipy.stats.hypergeom.sf(later - 1, rows_then + rows_now, earlier + later, rows_now)
        < chance
    )


def is_one_way(forth: int, back: int) -> bool:
    """Whether more rows changed one way than the other, by McNemar's exact test."""
    return bool(scipy.stats.binom.sf(forth - 1, forth + back, 0.5) < CHANCE)


def commonest(values: Floats) -> tuple[float, float]:
    """The mode and its share."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), float(counts.max() / len(values))


def share(is_so: np.ndarray) -> float:
    return float(is_so.mean()) if len(is_so) else 0.0


def unit_ranks(values: Floats) -> Floats:
    """Each column's ranks, centred and of length 1, so that their products are correlations."""
    ranks = scipy.stats.rankdata(values, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=0) + 1) / 2)
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-12))
