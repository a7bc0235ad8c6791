"""What a series of runs shows: how sure a hit rate is, and which runs were slow."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, median
from typing import NamedTuple

BASELINE_RUNS, LEAST_BASELINE_RUNS = 14, 5
SLOWER_BY_SHARE, SLOWER_BY_SECONDS, SLOWER_BY_DEVIATIONS = 0.3, 1.0, 4.0
_Z = NormalDist().inv_cdf(0.975)
_MAD_TO_DEVIATION = 1 / NormalDist().inv_cdf(0.75)


class Rate(NamedTuple):
    hits: int
    trials: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.hits / self.trials


def hit_rate(runs: Sequence[tuple[float, int]]) -> Rate:
    """The pooled rate of each run's (hits, trials), with Wilson's 95% interval.

    One run's data sets are cut from the same tables, and so may hit or miss together. Where the
    runs differ more than independent trials would, the trials count for that much less.
    """
    hits, trials = sum(hit for hit, _ in runs), sum(size for _, size in runs)
    share, effective = hits / trials, float(trials)
    if len(runs) > 1 and 0 < share < 1:
        spread = sum((hit - share * size) ** 2 for hit, size in runs) * len(runs) / (len(runs) - 1)
        effective /= max(1, spread / (trials * share * (1 - share)))
    correction = _Z**2 / effective
    middle = (share + correction / 2) / (1 + correction)
    half_width = sqrt(correction * share * (1 - share) + correction**2 / 4) / (1 + correction)
    return Rate(round(hits), trials, max(0, middle - half_width), min(1, middle + half_width))


def regressions(seconds: Sequence[float]) -> dict[int, float]:
    """The place of each time that is clearly above those before it, and their median."""
    found = {}
    for place in range(LEAST_BASELINE_RUNS, len(seconds)):
        before = seconds[max(0, place - BASELINE_RUNS) : place]
        usual = median(before)
        excess = seconds[place] - usual
        if excess > max(SLOWER_BY_SHARE * usual, SLOWER_BY_SECONDS):
            deviation = _MAD_TO_DEVIATION * median(abs(each - usual) for each in before)
            if excess > SLOWER_BY_DEVIATIONS * deviation:
                found[place] = usual
    return found
