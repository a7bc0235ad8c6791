"""Lays out the index curves, which the template draws. Matplotlib would take a second."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dendroflow.core.indexes import best_partition

_PANELS = 8
_TICKS = 7


class Curve(NamedTuple):
    """Positions run from 0 to 1."""

    title: str
    points: dict[int, tuple[float, float]]
    """By k."""
    best: int | None
    ticks: list[int]
    low: float
    high: float


def lay_out_curves(scores: dict[str, dict[int, float | None]]) -> list[Curve]:
    table = pd.DataFrame(scores, dtype=float).sort_index()
    drawn = [index for index in table if table[index].count() > 1]
    return [_curve(table, str(index)) for index in drawn[:_PANELS]]


def _curve(table: pd.DataFrame, index: str) -> Curve:
    values = table[index].dropna()
    ks, low, high = values.index.tolist(), values.min(), values.max()
    across, up = np.interp(ks, [ks[0], ks[-1]], [0, 1]), (values - low) / (high - low or 1)
    points = dict(zip(ks, zip(across, up, strict=True), strict=True))
    best: Any = best_partition(table, index)
    return Curve(index, points, best, ks[:: -(-len(ks) // _TICKS)], low, high)
