"""A column on two nights, and what can be wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Floats, Ints
from dendroflow.pipelines.table.gates import statistics as stats

LEAST_PAIRS = 20
FEW_VALUES = 12
_UNCHANGED = 0.3
_QUOTED_LETTERS = 40


class Fault(NamedTuple):
    gate: str
    columns: tuple[str, ...]
    reason: str
    value: float | None = None
    """The one value that too many rows hold."""


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0:.4g}"


def quoted(word: str) -> str:
    return repr(word[:_QUOTED_LETTERS])


def summary(values: Floats) -> str:
    low, middle, high = map(figure, np.quantile(values, [0.05, 0.5, 0.95], method="nearest"))
    return f"median {middle} (most from {low} to {high})"


@dataclass(eq=False)
class Change:
    name: str
    rows_before: Floats
    rows_after: Floats
    """A value for each sampled row, or NaN."""
    recurring: tuple[Ints, Ints]
    """The places, in each night's sample, of the IDs that both have."""
    words: Sequence[str] = field(default=())
    """What a category's values stand for. Empty for a number."""
    step: float = 0
    """How far a column that counts time has advanced. 0 for any other."""

    @cached_property
    def before(self) -> Floats:
        return np.sort(self.rows_before[~np.isnan(self.rows_before)])

    @cached_property
    def after(self) -> Floats:
        return np.sort(self.rows_after[~np.isnan(self.rows_after)])

    @cached_property
    def paired_rows(self) -> tuple[Floats, Floats]:
        return self.rows_before[self.recurring[0]], self.rows_after[self.recurring[1]]

    @cached_property
    def pairs(self) -> tuple[Floats, Floats]:
        """The earlier and later values of the recurring IDs that have both."""
        then, now = self.paired_rows
        has_both = ~np.isnan(then + now)
        return then[has_both], now[has_both]

    @property
    def is_paired(self) -> bool:
        return len(self.pairs[0]) >= LEAST_PAIRS

    @cached_property
    def is_unchanged_in_many(self) -> bool:
        """Then nothing was done to the column as a whole. Zeros outlast most faults."""
        then, now = self.pairs
        return self.is_paired and stats.share((then == now)[then != 0]) >= _UNCHANGED

    @cached_property
    def persistence(self) -> float:
        """The rank correlation of each ID's two values, or 0 if too few recur."""
        if not self.is_paired:
            return 0.0
        return float(stats.unit_ranks(np.column_stack(self.pairs)).prod(axis=1).sum())

    @cached_property
    def levels(self) -> Floats:
        return np.unique(self.before)

    @property
    def is_discrete(self) -> bool:
        return bool(self.words) or len(self.levels) <= min(FEW_VALUES, len(self.before) / 4)

    @property
    def is_ordered(self) -> bool:
        """A category of two words is as good as a flag."""
        return not self.words or len(np.union1d(self.levels, self.after)) == 2

    @cached_property
    def distance(self) -> float:
        return stats.distance(self.before, self.after)

    def has_moved(self, by: float = 0, chance: float = stats.CHANCE) -> bool:
        return self.distance > max(by, stats.chance_distance(self.before, self.after, chance))

    @cached_property
    def spread(self) -> float:
        """The earlier standard deviation, without what a long tail adds to it."""
        lowest, low, high, highest = np.quantile(self.before, [0.01, 0.25, 0.75, 0.99])
        deviation = self.before.clip(lowest, highest).std() or self.before.std()
        return float(min(deviation, (high - low) / 1.35 or np.inf))

    def shown(self, value: float) -> str:
        return quoted(self.words[int(value)]) if self.words else figure(value)

    def described(self, values: Floats) -> str:
        distinct, counts = np.unique(values, return_counts=True)
        if not self.words and len(distinct) > 3:
            return summary(values)
        return ", ".join(
            f"{self.shown(distinct[at])} in {counts[at] / len(values):.0%}"
            for at in np.argsort(-counts, kind="stable")[:3]
        )

    @property
    def before_and_after(self) -> str:
        return f"before, {self.described(self.before)}; now, {self.described(self.after)}"

    def fault(self, gate: str, what: str, value: float | None = None) -> Fault:
        return Fault(gate, (self.name,), f"{self.name!r} {what}: {self.before_and_after}", value)
