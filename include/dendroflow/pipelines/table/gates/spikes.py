"""One value, or one whole row, that suddenly fills much of the table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import Change, Fault
from dendroflow.pipelines.table.gates.elapsed_time import TOLERANCE

_RARE = 0.2
"""A value was rare if it had under this part of its present share."""
_FOREIGN_CHANCE = 0.02
_NAMED = 4


class Rise(NamedTuple):
    """The value of a column whose share rose most."""

    value: float
    then: float
    now: float
    is_rare: bool
    is_foreign: bool
    """Well outside the earlier values, as a placeholder such as -999 is."""

    @property
    def size(self) -> float:
        return self.now - self.then


def rise_of(change: Change) -> Rise:
    before, (values, counts) = change.before, np.unique(change.after, return_counts=True)
    now = counts / len(change.after)
    then = (np.searchsorted(before, values, "right") - np.searchsorted(before, values)) / len(
        before
    )
    if change.step:  # Its spikes advance with it.
        earlier, slack = values - change.step, TOLERANCE * change.step
        has_advanced = (earlier >= before[0] - slack) & (earlier <= before[-1] + slack)
        then[has_advanced] = stats.commonest(before)[1]
    at = np.argmax(now - then)
    value, is_rare = (
        values[at],
        then[at] < _RARE * now[at] and not (change.is_discrete and then[at]),
    )
    beyond = max(before[0] - value, value - before[-1] - change.step)
    is_far = beyond > max(3 * change.spread, np.ptp(before) / 2)
    is_foreign = not change.words and (is_far or value < 0 <= before[0])
    return Rise(value, then[at], now[at], bool(is_rare), bool(is_foreign))


@dataclass
class Spikes:
    """Judges a rise by the other columns, which real change moves too."""

    changes: list[Change]
    is_long_gap: bool

    def in_column(self, change: Change, limit: float) -> Fault | None:
        rise = self._rises[change]
        others = (each for each in self._other_columns(rise) if each is not change)
        if not self._is_spike(change, rise, limit, others):
            return None
        reason = (
            f"{change.name!r} is {change.shown(rise.value)} in {rise.now:.0%} of the rows, up from "
            f"{stats.share(change.before == rise.value):.0%} "
            f"(before, {change.described(change.before)})"
        )
        return Fault("spike", (change.name,), reason, rise.value)

    def in_rows(self, limit: float) -> Fault | None:
        """Rows that are all alike, though each of their values may be a common one."""
        columns = [each for each in self.changes if not each.step]
        if len(columns) < 2:
            return None
        cells = np.column_stack([np.append(each.rows_before, each.rows_after) for each in columns])
        distinct, codes = np.unique(np.nan_to_num(cells, nan=np.inf), axis=0, return_inverse=True)
        before, after = np.split(codes.astype(float), [len(columns[0].rows_before)])
        rows = Change("", before, after, columns[0].recurring)
        rise = rise_of(rows)
        rise = rise._replace(is_rare=rise.then < _RARE * rise.now, is_foreign=False)
        if not rise.is_rare or not self._is_spike(rows, rise, limit, []):
            return None
        values = ", ".join(
            f"{each.name!r} is {each.shown(value) if np.isfinite(value) else 'missing'}"
            for each, value in zip(columns[:_NAMED], distinct[int(rise.value)], strict=False)
        )
        reason = f"{rise.now:.0%} of the rows are alike, up from {rise.then:.0%}: {values}"
        return Fault("spike", tuple(each.name for each in columns), reason)

    @cached_property
    def _rises(self) -> dict[Change, Rise]:
        return {each: rise_of(each) for each in self.changes}

    def _other_columns(self, rise: Rise) -> Iterator[Change]:
        """The columns that could show a new mix of segments. One that spikes itself cannot."""
        for change, its in self._rises.items():
            if not (change.step or (its.is_rare and rise.is_rare and its.size > rise.size / 2)):
                yield change

    def _is_spike(self, change: Change, rise: Rise, limit: float, others: Iterable[Change]) -> bool:
        if rise.size <= (limit / 5 if rise.is_foreign else limit):
            return False
        # A common value must also have taken a good part of the rows that did not hold it.
        least = limit * (5 if self.is_long_gap else 2.5)
        if not rise.is_rare and rise.size <= min(least, 0.9) * (1 - rise.then):
            return False
        then, now = change.paired_rows
        took, kept = (then != rise.value) & (now == rise.value), now != rise.value
        # That rows agree on a value far from all others is itself evidence.
        chance = _FOREIGN_CHANCE if rise.is_foreign else stats.CHANCE
        is_clear = stats.has_risen(
            rise.then, rise.now, len(change.before), len(change.after), chance
        )
        if not (is_clear or stats.is_one_way(took.sum(), (kept & (then == rise.value)).sum())):
            return False
        if self._have_aged_out(change.rows_after == rise.value):
            return False
        if change.is_paired and took.mean() > rise.size / 2:
            return not self._have_restarted(change, took, kept)
        if change.is_paired and not rise.is_rare:
            return False
        return rise.is_foreign or not any(each.has_moved(rise.size / 3, 0.001) for each in others)

    def _have_aged_out(self, holds: np.ndarray) -> bool:
        """Whether these rows are those that were idle longest, and so left a trailing window."""
        for ages in (each.rows_after for each in self.changes if each.step):
            others = ages[~holds & ~np.isnan(ages)]
            if len(others) and stats.share(ages[holds] > np.quantile(others, 0.95)) > 0.9:
                return True
        return False

    def _have_restarted(self, change: Change, took: np.ndarray, kept: np.ndarray) -> bool:
        """Whether a count of time began again for rows that rose elsewhere, as after a sale."""
        others = (each.paired_rows for each in self.changes if not (each.step or each.words))
        return bool(change.step) and any(
            stats.share((now > then)[took]) - stats.share((now > then)[kept]) > 0.5
            for then, now in others
        )
