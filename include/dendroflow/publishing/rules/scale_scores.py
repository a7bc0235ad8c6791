"""Sums a questionnaire's related ratings, none of which tells clusters apart on its own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats, Ints
from dendroflow.publishing.rules.columns import Bins, NumberBins, Places, ThresholdBins

_LEAST_ITEMS, _MOST_ITEMS = 3, 5
_MOST_STEPS = 10
_LEAST_CORRELATION = 0.2


class ScaleScore(ThresholdBins):
    """It is missing where any of its items is."""

    def __init__(self, items: list[NumberBins], signs: list[int]) -> None:
        self._terms = sorted(zip(signs, items, strict=True), key=lambda term: -term[0])
        self.sources = [item.name for _, item in self._terms]
        self.name = self._joined(self.sources, "−")
        self.values = np.sum([sign * item.values for sign, item in self._terms], axis=0)

    def values_at(self, places: Places) -> Floats:
        return np.sum([sign * item.values_at(places) for sign, item in self._terms], axis=0)

    def spellings(self, block: pa.Table) -> list[tuple[bool, list[float]]]:
        return [item.spellings(block) for _, item in self._terms]

    def note(self, spellings: list[tuple[bool, list[float]]]) -> None:
        for (_, item), own in zip(self._terms, spellings, strict=True):
            item.note(own)

    def value_sql(self) -> str:
        return f"({self._joined([item.value_sql() for _, item in self._terms], '-')})"

    def _joined(self, texts: list[str], minus: str) -> str:
        marks = ("+" if sign > 0 else minus for sign, _ in self._terms)
        return " ".join(map("{} {}".format, marks, texts)).removeprefix("+ ")


def scale_scores(columns: list[Bins], fitted: Ints) -> list[ScaleScore]:
    """Of ratings that have the same range and correlate."""
    by_range = defaultdict(list)
    for column in columns:
        if isinstance(column, NumberBins) and not column.is_date:
            steps = np.unique(column.values[fitted][~np.isnan(column.values[fitted])])
            if len(steps) > 2 and np.ptp(steps) <= _MOST_STEPS and not (steps % 1).any():
                by_range[steps[0], steps[-1]].append(column)
    return [
        ScaleScore([items[at] for at in signs], list(signs.values()))
        for items in by_range.values()
        if len(items) >= _LEAST_ITEMS
        for signs in _related(np.array([each.values[fitted] for each in items]))
    ]


def _related(ratings: Floats) -> Iterator[dict[int, int]]:
    """Groups of items with their signs. Each grows from the closest pair that is left."""
    left = np.corrcoef(np.nan_to_num(ratings - np.nanmean(ratings, axis=1, keepdims=True)))
    np.fill_diagonal(left, 0)
    while np.abs(left).max() >= _LEAST_CORRELATION:
        signs = {int(np.abs(left).max(axis=1).argmax()): 1}
        while len(signs) < _MOST_ITEMS:
            means = np.mean([sign * left[at] for at, sign in signs.items()], axis=0)
            means[list(signs)] = 0
            if abs(means[best := int(np.abs(means).argmax())]) < _LEAST_CORRELATION:
                break
            signs[best] = int(np.sign(means[best]))
        left[list(signs)], left[:, list(signs)] = 0, 0
        if len(signs) >= _LEAST_ITEMS:
            most = 1 if sum(signs.values()) >= 0 else -1
            yield {at: most * sign for at, sign in sorted(signs.items())}
