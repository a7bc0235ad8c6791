"""Checks for a model that has no reference, by what its plan and histogram say of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import Fault, figure, quoted, summary
from dendroflow.pipelines.table.gates.settings import Gates
from dendroflow.preparation.apply import soft_clip
from dendroflow.preparation.plan import MISSING_LEVEL, Number, Plan, Words
from dendroflow.publishing.model.drift import DriftHistogram
from dendroflow.publishing.model.reference import Reference

_CLEAR_DRIFT = 0.1
_MOST_SWAPPED = 16
_UNIT = 10
"""A median that moves by this factor is in another unit, however wide its column."""


@dataclass
class Summaries:
    plan: Plan
    histogram: DriftHistogram
    now: Reference
    points: Floats | None
    """The features of the rows of `now`, if the plan can read them."""
    days: int

    def faults(self, limits: Gates) -> Iterator[Fault]:
        """Each column's first fault. All of `limits` must be on."""
        columns = [each for each in self.plan.scalars if each.name in self.now.names]
        columns = [each for each in columns if len(self._values(each))]
        numbers = [each for each in columns if isinstance(each, Number)]
        yield from self._swaps(numbers)
        for column in columns:
            if isinstance(column, Words):
                found = self._of_category(column, limits)
            else:
                found = self._spike(column, limits) or self._moved(column, limits)
            if found:
                yield found

    @cached_property
    def _drift(self) -> float:
        return 0.0 if self.points is None else self.histogram.drift(self.points)

    def _values(self, column: Number | Words) -> Floats:
        values = self.now.column(column.name)
        return values[~np.isnan(values)]

    def _has_risen(self, then: float, now: float) -> bool:
        return stats.has_risen(then, now, self.plan.rows_used, len(self.now.values))

    def _before_and_after(self, column: Number) -> str:
        return f"before, median {figure(column.fill)}; now, {summary(self._values(column))}"

    def _swaps(self, numbers: list[Number]) -> Iterator[Fault]:
        """Two columns whose exchange undoes the drift."""
        if self.points is None or self._drift < _CLEAR_DRIFT:
            return
        starts = np.cumsum([0] + [each.width for each in self.plan.features])
        places = dict(zip(self.plan.used, starts, strict=False))
        moved = sorted(numbers, key=lambda each: -abs(_scores(each, self._values(each)).mean()))
        for pair in combinations(moved[:_MOST_SWAPPED], 2):
            points = self.points.copy()
            for one, other in pair, pair[::-1]:
                values = np.nan_to_num(self.now.column(other.name), nan=one.fill)
                points[:, places[one.name]] = one.weight * _scores(one, values)
            if self.histogram.drift(points) < self._drift / 5:
                told = ". ".join(f"{one.name!r}: {self._before_and_after(one)}" for one in pair)
                names = pair[0].name, pair[1].name
                yield Fault("swapped", names, f"{names[0]!r} and {names[1]!r} have swapped. {told}")
                return

    def _spike(self, column: Number, limits: Gates) -> Fault | None:
        value, now = stats.commonest(self._values(column))
        most = _greatest_share(column, value)
        is_risen = self._has_risen(most, now)
        if now == 1 and (is_risen or (self._drift > _CLEAR_DRIFT and not column.is_flag)):
            reason = f"{column.name!r} has gone constant: {self._before_and_after(column)}"
            return Fault("constant", (column.name,), reason, value)
        limit = limits.spike or 1
        if (is_risen and now - most > limit) or self._causes_drift(column, value, limit):
            reason = (
                f"{column.name!r} is {figure(value)} in {now:.0%} of the rows "
                f"(before, median {figure(column.fill)})"
            )
            return Fault("spike", (column.name,), reason, value)
        return None

    def _causes_drift(self, column: Number, value: float, limit: float) -> bool:
        others = self.now.column(column.name) != value
        is_unusual = column.reach and value != column.fill  # Steps of a scale may mark segments.
        if self.points is None or not is_unusual or not limit < 1 - others.mean() < 0.98:
            return False
        return self.histogram.drift(self.points[others]) < min(self._drift - limit, self._drift / 3)

    def _moved(self, column: Number, limits: Gates) -> Fault | None:
        values = self._values(column)
        median, scores = float(np.median(values)), _scores(column, values)
        is_whole = column.fill % 1 == 0 and (values % 1 == 0).all()
        may_count_days = is_whole and 0 < median - column.fill <= 2 * self.days
        if may_count_days or "fill" in column.overrides:  # Then the fill is not the median.
            return None
        size = 0 if "scale" in column.overrides else abs(scores.mean())
        noise = stats.standard_error(self.plan.rows_used, len(values))
        factor = max(abs(median), abs(column.fill)) / (min(abs(median), abs(column.fill)) or np.inf)
        reach = _UNIT * max(
            np.inf if end is None else abs(end) for end in (column.low, column.high)
        )
        # Zeros stay zeros, so a column that has many shows a new unit only in the others.
        is_stretched = stats.share(np.abs(values) > reach) > 0.05 + column.share_above
        is_squeezed = scores.std() < 0.05 and self._drift > _CLEAR_DRIFT and size > 5 * noise
        is_far = size > max(limits.shifted or np.inf, 5 * noise)
        # A count of time since an event keeps its least value, whatever the runs' dates say.
        is_far &= not (0 <= values.min() <= median / 50 and column.fill < median)
        is_unit = (factor > _UNIT and size > max(0.5, 5 * noise)) or is_stretched or is_squeezed
        told = self._before_and_after(column)
        if is_unit or (is_far and factor > (limits.rescaled or np.inf)):
            return Fault("rescaled", (column.name,), f"{column.name!r} is on another scale: {told}")
        if is_far:
            return Fault("shifted", (column.name,), f"{column.name!r} has moved: {told}")
        return None

    def _of_category(self, column: Words, limits: Gates) -> Fault | None:
        codes, counts = np.unique(self._values(column), return_counts=True)
        words = self.now.words[codes.astype(int)].tolist()
        shares = dict(zip(words, counts / len(self.now.values), strict=True))
        levels = {word: part for word, part in column.levels.items() if word != MISSING_LEVEL}
        rare = max(1 - sum(column.levels.values()), 0)
        word = max(words, key=lambda each: shares[each] - levels.get(each, rare))
        then, now = levels.get(word, rare), shares[word]
        told = ", ".join(f"{quoted(each)} in {levels[each]:.0%}" for each in list(levels)[:3])
        told = f"before, {told}; now, {quoted(word)} in {now:.0%}"
        gone = sum(part for each, part in levels.items() if each not in shares)
        new = sum(part for each, part in shares.items() if each not in levels)
        names, value = (column.name,), codes[words.index(word)]
        if len(words) == 1 and self._has_risen(then, now):
            return Fault("constant", names, f"{column.name!r} has gone constant: {told}", value)
        if min(gone, new - rare) > (limits.recoded or 1) and self._has_risen(rare, new):
            return Fault("recoded", names, f"{column.name!r} is recoded: {told}")
        least = max(2.5 * (limits.spike or 1), 0.7 * (1 - then) * (word in levels))
        if now - then > least and self._has_risen(then, now):
            return Fault("spike", names, f"{column.name!r} has a spike: {told}", value)
        return None


def _scores(column: Number, values: Floats) -> Floats:
    return (soft_clip(column, values) - column.centre) / column.scale


def _greatest_share(column: Number, value: float) -> float:
    """The most of the fitted rows that can have held this value."""
    may_be_most = value == column.fill or column.is_flag or "fill" in column.overrides
    bounds = [1.0 if may_be_most else 0.5]
    if "scale" not in column.overrides:  # Cantelli's inequality.
        bounds.append(1 / (1 + _scores(column, np.array([value]))[0] ** 2))
    if column.low is not None and value < column.low:
        bounds.append(column.share_below)
    if column.high is not None and value > column.high:
        bounds.append(column.share_above)
    return min(bounds)
