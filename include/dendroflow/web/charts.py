"""Lays out small charts over time. The template draws them, in the colours of the UI's theme."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from math import floor, log10

Point = tuple[datetime, float]


@dataclass(frozen=True)
class Axes:
    """Time runs from left to right, and values from 0 up to `top`."""

    first: datetime
    last: datetime
    top: float

    WIDTH, HEIGHT = 340, 112
    LEFT, RIGHT, TOP, BOTTOM = 42, 332, 8, 92

    @classmethod
    def around(cls, *lines: Iterable[Point]) -> "Axes":
        points = list(chain(*lines))
        return cls(min(points)[0], max(points)[0], _round_up(max(value for _, value in points)))

    def x(self, moment: datetime) -> float:
        span = self.last - self.first
        share = (moment - self.first) / span if span else 0.5
        return round(self.LEFT + share * (self.RIGHT - self.LEFT), 1)

    def y(self, value: float) -> float:
        return round(self.BOTTOM - value / self.top * (self.BOTTOM - self.TOP), 1)

    def path(self, points: Sequence[Point]) -> str:
        """SVG path data. A lone point gives a line of no length, which round caps draw as a dot."""
        return "M" + " ".join(f"{self.x(at):g},{self.y(value):g}" for at, value in points) + "h0"


def _round_up(value: float) -> float:
    """A round number at or above `value`, whose half is round too."""
    if value <= 0:
        return 1
    unit = 10.0 ** floor(log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10, 20) if step * unit >= value)
