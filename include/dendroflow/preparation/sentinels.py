"""Recognises numbers that stand for a missing value, such as -999."""

import re

import numpy as np

_NINES = [10.0**digits - 1 for digits in range(2, 13)]
_SHORT = [99.0, 99.9, 99.99, 999.0, 999.9, 999.99]
_LONG = [*_NINES[2:], 9999.9, 9999.99, 99999.9, 99999.99, 999999.99, 8888, 9998, 99998]
_TYPE_LIMITS = [32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1]
_SIGNED = np.array([*_SHORT, *_LONG, 888, 998])
_CANDIDATES = np.unique([*_SIGNED, *-_SIGNED, *_TYPE_LIMITS, -1, -9])
_PRICE = re.compile(r"(?i)price|cost|fee(?![dlt])|tariff|msrp")
# Of a sentinel's rows: how many others may lie near it.
_STRAYS = 0.1
_BEYOND_PRICES = 50


def find_sentinels(name: str, values: np.ndarray) -> list[float]:
    """The values that look like a sentinel, repeat, and stand apart. `values` must ascend."""
    # Single precision, in which a source may have stored 999.9.
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    sought = _CANDIDATES.astype(np.float32)
    starts, ends = np.searchsorted(single, sought), np.searchsorted(single, sought, "right")
    repeated = {
        float(values[start]): int(end - start)
        for start, end in zip(starts, ends, strict=True)
        if end - start > 1 and values[start] == values[end - 1]
    }
    if not repeated:
        return []
    rest = values[~np.isin(values, list(repeated))]
    if not len(rest) or rest[0] == rest[-1]:
        return []
    return [value for value, rows in repeated.items() if _stands_apart(name, value, rows, rest)]


def spelled(sentinel: float) -> str:
    return f"{sentinel:.7g}" if sentinel % 1 else f"{sentinel:.0f}"


def _stands_apart(name: str, value: float, rows: int, rest: np.ndarray) -> bool:
    low, high = np.quantile(rest, [0.05, 0.95], method="nearest")
    length = high - low or rest[-1] - rest[0]
    if value < 0 <= rest[0]:
        return value < -1 or _is_beside_amounts(rows, rest)
    if value > 0 and value < _BEYOND_PRICES * high and _holds_prices(name, rest):
        return False
    # Many digits are evidence in themselves. Few must lie far from the other values.
    radius = min(2 * length, abs(value) / 10) if abs(value) > 1000 else 2 * length
    near = np.searchsorted(rest, value + radius, "right") - np.searchsorted(rest, value - radius)
    is_within = rest[0] < value < rest[-1]
    return bool(near <= _STRAYS * rows and not (is_within and rows <= _most_repeats(rest)))


def _is_beside_amounts(rows: int, rest: np.ndarray) -> bool:
    """Whether -1 is no step of the column's own scale, as it is beside 0, 1 and 2."""
    distinct = np.unique(rest)
    if len(distinct) < 4:
        return False
    if rest[0] > 0 or (distinct % 0.5).any():
        return True
    # A scale that crosses 0 thins out towards its end. A count of days or items does not.
    zeros, ones = (rest == 0).sum(), (rest == 1).sum()
    return bool(distinct[-1] >= 20 and rows > 2 * min(zeros, ones) + 10)


def _holds_prices(name: str, rest: np.ndarray) -> bool:
    distinct = np.unique(rest[rest > 0])
    ends_in_nine = (distinct % 10 == 9) | np.isin((distinct % 1).round(2), [0.95, 0.99])
    return bool(_PRICE.search(name) or ends_in_nine.sum() > max(len(distinct) / 3, 1))


def _most_repeats(rest: np.ndarray) -> int:
    return int(np.unique(rest[rest != 0], return_counts=True)[1].max())
