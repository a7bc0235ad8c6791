"""Fits a short decision list to labels, by a local search on its agreement with them.

A row takes the label of the first rule that it meets. The search takes one rule out at a time,
grows it again from some of its conditions, and puts the better of the two in its best place.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import kernel, routine
from dendroflow.core.rows import Floats, Ints

BINS = 63
"""A column's bins fit in the bits of one integer. Bin 0 holds its missing values."""
MAX_RULES, MAX_CONDITIONS = 3, 4
_EVERY_BIN = 2**BINS - 1
# People read a rule without those before it. This weighs its errors then against the list's.
_ALONE = 0.02
# A condition must gain this share of the rows, or of ten times its cluster's if that is less.
_CONDITION_COST = 0.0003
_STEPS = 240
# While a rule grows, wrong rows count for less, so that its first conditions stay wide.
_LENIENCE = np.array([0.2, 0.4, 0.7, 1.0])

Codes = NDArray[np.uint8]


class BinnedRule(NamedTuple):
    label: int
    columns: Ints
    bins: Ints
    """For each of the `columns`, a bit for each bin that passes."""
    meets: NDArray[np.bool_]

    @property
    def conditions(self) -> list[tuple[int, list[int]]]:
        """Each column, with the bins that pass."""
        return [
            (int(column), [each for each in range(BINS) if bins >> each & 1])
            for column, bins in zip(self.columns, self.bins.tolist(), strict=True)
            if bins != _EVERY_BIN
        ]


def fit_decision_list(
    codes: Codes, is_ordered: NDArray[np.bool_], labels: Ints, seed: int = 0
) -> tuple[list[BinnedRule], int]:
    """The rules in their order, and the label of a row that meets none.

    `codes` holds each row's bin in each column. In an ordered column, a condition takes the bins
    up to or from a threshold. In any other, it takes any set of them.
    """
    if not labels.any():
        return [], 0
    search, k = _Search(codes, is_ordered, labels, seed), int(labels.max()) + 1
    for step in range(max(_STEPS, 2 * MAX_RULES * k)):
        search.improve(step % k, step // k % MAX_RULES)
    search.finish()
    return search.rules, search.default


class _Search:
    def __init__(self, codes: Codes, is_ordered: NDArray[np.bool_], labels: Ints, seed: int):
        self.table = np.ascontiguousarray(codes), codes.max(axis=0) + np.int64(1), is_ordered
        self.labels, self.random = labels, np.random.default_rng(seed)
        sizes = np.bincount(labels)
        self.costs = np.maximum(_CONDITION_COST * np.minimum(len(labels), 10 * sizes), 0.5)
        self.default = int(sizes.argmax())
        self.rules: list[BinnedRule] = []

    def improve(self, label: int, number: int) -> None:
        """Tries for a better rule than this label's `number`-th, or for one more."""
        own = [place for place, rule in enumerate(self.rules) if rule.label == label]
        place = int(self.random.integers(len(self.rules) + 1))
        old = None
        if number < len(own):
            old = self.rules.pop(own[number])
            place = own[number] if self.random.random() < 0.7 else min(place, len(self.rules))
        first, in_list, alone = self._gains(label)
        new = self._grown(label, old, in_list * (first >= place) + alone)
        best, best_value = None, 0.0
        for rule in filter(None, (old, new)):
            rows = np.flatnonzero(rule.meets)
            by_place = np.bincount(first[rows], in_list[rows], len(self.rules) + 1)
            by_place = by_place[::-1].cumsum()[::-1]
            cost = self.costs[label] * np.count_nonzero(rule.bins != _EVERY_BIN)
            if cost and (value := by_place.max() + alone[rows].sum() - cost) >= best_value:
                best, best_value, place = rule, value, int(by_place.argmax())
        if best:
            self.rules.insert(place, best)

    def finish(self) -> None:
        """A label that no rule pays for gets the one that describes it best, in last place."""
        for label in sorted({*range(len(self.costs))} - {rule.label for rule in self.rules}):
            alone = self._gains(label)[2]
            rule = self._grown(label, None, alone / _ALONE)
            if rule.conditions and alone[rule.meets].sum() > 0:
                self.rules.append(rule)

    def _gains(self, label: int) -> tuple[Ints, Floats, Floats]:
        """Each row's first rule, and its gain from a new rule: before that one, and read alone."""
        count = len(self.rules)
        ranks = np.zeros(len(self.labels), np.uint16)
        is_described = np.zeros(len(self.labels), bool)
        for place, rule in enumerate(self.rules):
            np.maximum(ranks, rule.meets * np.uint16(count - place), out=ranks)
            if rule.label == label:
                is_described |= rule.meets
        first = count - ranks.astype(np.int64)
        if not ranks.all():
            self.default = int(np.bincount(self.labels[ranks == 0]).argmax())
        given = np.array([*(rule.label for rule in self.rules), self.default])[first]
        is_own = self.labels == label
        in_list = is_own.astype(float) - (given == self.labels)
        return first, in_list, _ALONE * ((is_own & ~is_described).astype(float) - ~is_own)

    def _grown(self, label: int, start: BinnedRule | None, gains: Floats) -> BinnedRule:
        columns, bins = np.zeros(MAX_CONDITIONS, np.int64), np.full(MAX_CONDITIONS, _EVERY_BIN)
        if start:
            kept = self.random.permutation(MAX_CONDITIONS)[: self.random.integers(MAX_CONDITIONS)]
            columns[: len(kept)], bins[: len(kept)] = start.columns[kept], start.bins[kept]
        lenience = _LENIENCE ** self.random.uniform(0, 2)
        failed, sums = np.zeros(len(gains), np.uint8), np.empty((len(self.table[1]), BINS))
        _grow(*self.table, gains, self.costs[label], lenience, columns, bins, failed, sums)
        return BinnedRule(label, columns, bins, failed == 0)


@kernel
def _grow(
    codes: Codes,
    counts: Ints,
    is_ordered: NDArray[np.bool_],
    gains: Floats,
    cost: float,
    lenience: Floats,
    columns: Ints,
    bins: Ints,
    failed: Codes,
    sums: Floats,
) -> None:
    """Fills the empty conditions, then makes each the best one given the others.

    `failed` gets a bit for each condition that a row fails.
    """
    for slot in range(MAX_CONDITIONS):
        _mark(codes, columns[slot], bins[slot], slot, failed)
    for step in range(2 * MAX_CONDITIONS):
        slot = step % MAX_CONDITIONS
        if step == slot and bins[slot] != _EVERY_BIN:
            continue
        weight = lenience[slot] if step == slot else 1.0
        for column in range(len(counts)):
            for each in range(counts[column]):
                sums[column, each] = 0.0
        total = 0.0
        for row in range(len(codes)):
            if failed[row] & ~(1 << slot) == 0 and gains[row] != 0:
                gain = gains[row] if gains[row] > 0 else weight * gains[row]
                total += gain
                for column in range(len(counts)):
                    sums[column, codes[row, column]] += gain
        best, bins[slot] = total + cost, _EVERY_BIN
        for column in range(len(counts)):
            gain, passing = _best_bins(sums, column, counts[column], is_ordered[column])
            if gain > best:
                best, columns[slot], bins[slot] = gain, column, passing
        _mark(codes, columns[slot], bins[slot], slot, failed)


@routine
def _mark(codes: Codes, column: int, bins: int, slot: int, failed: Codes) -> None:
    for row in range(len(codes)):
        failed[row] = failed[row] & ~(1 << slot) | (~bins >> codes[row, column] & 1) << slot


@routine
def _best_bins(sums: Floats, column: int, count: int, is_ordered: bool) -> tuple[float, int]:
    """The condition on one column whose bins gain the most, and that gain."""
    best, passing, total = 0.0, 0, 0.0
    for each in range(1, count):
        total += sums[column, each]
        if not is_ordered and sums[column, each] > 0:
            best, passing = best + sums[column, each], passing | 1 << each
    if is_ordered:
        below = 0.0
        for each in range(1, count):
            below += sums[column, each]
            if below > best:
                best, passing = below, (2 << each) - 2
            if total - below > best:
                best, passing = total - below, _EVERY_BIN - ((2 << each) - 1)
    if sums[column, 0] > 0:
        return best + sums[column, 0], passing | 1
    return best, passing
