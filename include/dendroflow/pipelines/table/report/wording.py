"""A table's figures and verdict in plain words. All of it is text, which the page escapes."""

from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np

_MOST_DECIMALS = 6
_YEARS = 1700, 2060


class Notation(NamedTuple):
    """How to write one column's numbers. No single value can tell a year from an amount."""

    is_year: bool
    decimals: int
    """Enough to tell its values apart."""

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        low, high = np.quantile(values, [0.02, 0.98], method="nearest")
        is_year = _YEARS[0] <= low and high <= _YEARS[1] and not (values % 1).any()
        spread = high - low or np.ptp(values) or high or 1
        return cls(bool(is_year), 1 - _magnitude(spread))


def figure(value: float, is_date: bool = False, notation: Notation | None = None) -> str:
    """The digits that matter, without an exponent where one can be avoided."""
    if is_date and abs(value) < 700_000:
        return str(date(1970, 1, 1) + timedelta(value))
    if notation and notation.is_year:
        return f"{value:.0f}".replace("-", "−")
    if not value:
        return "0"
    # Without its column, a small value has only itself to say how many decimals it needs.
    needed = notation.decimals if notation else 1 - _magnitude(value)
    if not abs(value) < 1e15 or needed > _MOST_DECIMALS:
        return f"{value:.3g}".replace("-", "−")
    decimals = max(min(3 - _magnitude(value), 2), needed, 0)
    text = f"{value:z,.{decimals}f}"
    return (text.rstrip("0").rstrip(".") if decimals else text).replace("-", "−")


def short(value: float) -> str:
    """For a chart's axis."""
    text = f"{value / 1000:,.0f}k" if 1e4 <= abs(value) < 1e7 else f"{value:.2g}"
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e4 else text).replace("-", "−")


def _magnitude(value: float) -> int:
    return Decimal(float(value)).adjusted()


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for not all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 - 1e-9 else f"{share:.0%}"
