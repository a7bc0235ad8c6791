"""Finds the columns that count time, such as recency or tenure, and so rise for every row."""

import numpy as np

from dendroflow.pipelines.table.gates.changes import Change
from dendroflow.pipelines.table.gates.statistics import share

# Seconds, hours, days, weeks, months and years, in days.
_UNITS = np.array([1 / 86_400, 1 / 24, 1, 7, 30.44, 365.25])
TOLERANCE = 0.1
_ON_TIME = 0.04
_ADVANCING = 0.2
_WEEK = 7


def set_steps(changes: list[Change], days: int) -> None:
    """Runs' dates may not be their data's, so one such column also sets the others' step."""
    numbers = [each for each in changes if not each.words]
    expected = days / _UNITS
    for _ in range(2):
        for change in numbers:
            change.step = change.step or _step(change, expected)
        expected = np.array([each.step for each in numbers if each.step])


def is_long_gap(changes: list[Change], days: int) -> bool:
    return days > _WEEK or any(each.step > max(_WEEK, each.spread / 4) for each in changes)


def _step(change: Change, expected: np.ndarray) -> float:
    """The column advanced as the calendar did, or else some of its rows began again."""
    before, after = change.before, change.after
    at_top, by_id = float(after[-1] - before[-1]), _common_rise(change)
    if np.quantile(after, 0.95) - np.quantile(before, 0.95) < at_top / 2:
        at_top = 0  # Only a record was broken.
    rounding = 1 if (change.levels % 1 == 0).all() else 0
    for step in by_id, at_top:
        restarts = after[0] < before[0] + step / 2
        is_expected = (np.abs(step - expected) < np.maximum(_ON_TIME * expected, rounding)).any()
        if step > 0 and is_expected and (restarts or not change.is_discrete):
            return step
    return by_id if by_id > 0 and after[0] < before[0] + by_id / 2 else 0.0


def _common_rise(change: Change) -> float:
    """What many IDs rose by, whatever their earlier value, and none by more."""
    if not change.is_paired:
        return 0.0
    then, now = change.pairs
    step, most = np.quantile(now - then, [0.9, 0.99], method="nearest")
    advanced = np.abs(now - then - step) <= _ON_TIME * step
    is_common = share(advanced) >= _ADVANCING and np.ptp(then[advanced]) > np.ptp(then) / 4
    return float(step) if is_common and most <= (1 + TOLERANCE) * step else 0.0
