"""Finds the order of a category's words: a rating scale's, or that of ranges such as 18-24."""

import re
from collections.abc import Container
from itertools import pairwise
from math import inf
from typing import NamedTuple

from dendroflow.preparation.rating_scales import NON_ANSWERS, SCALES

Steps = dict[str, int]
"""Each word's place in the order, from 1."""

_MOST_STRAYS = 0.02
_MOST_WORDS = 60
_NUMBER = r"[$€£¥₹]? ?(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)(k\b)? ?[$€£%]?"
_UNIT = r"(?: ?(?!(?:or|and|to|plus)\b)([^\W\d_]+)(?: old)?)?"
_OPEN_BELOW = r"<=?|≤|under|below|less than|fewer than|up to|younger than"
_OPEN_ABOVE = r">=?|≥|over|above|more than|greater than|at least|older than"
_OR_LESS = r"(?:or|and|&) (?:less|fewer|under|below|younger)"
_OR_MORE = r"\+|plus|(?:or|and|&) (?:more|over|above|older|up|higher)"
_BETWEEN = re.compile(rf"{_NUMBER} ?(?:-|–|—|to) ?{_NUMBER}{_UNIT}")
_INTERVAL = re.compile(r"[\[(](-?[\d.]+|-inf), ?(-?[\d.]+|inf)[\])]")
_ONE_END = re.compile(
    rf"(?:({_OPEN_BELOW})|({_OPEN_ABOVE}))? ?{_NUMBER}(\+)?{_UNIT} ?(?:({_OR_LESS})|({_OR_MORE}))?"
)
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 360}


class _Range(NamedTuple):
    low: float
    high: float
    unit: str

    def in_days(self) -> "_Range":
        days = _DAYS.get(self.unit, 1)
        return _Range(self.low * days, self.high * days, "day")


def find_order(counts: dict[str, int]) -> Steps | None:
    """From the rows of each word. Non-answers and a few stray words have no place in it."""
    answers = {word: rows for word, rows in counts.items() if _plain(word) not in NON_ANSWERS}
    if not 1 < len(answers) <= _MOST_WORDS:
        return None
    return _of_scale(answers) or _of_ranges(answers)


def _plain(word: str) -> str:
    """Without a code, as in "1 - agree" or "agree (1)", and with single spaces."""
    word = re.sub(r"^\d+ ?[-=:.)]? +(?=\D)|^\d+[-=:.)](?=\D)| \(\d+\)$", "", word)
    return " ".join(re.sub(r"[-_,]", " ", word.replace("’", "'")).split())


def _covers(steps: Container[str], counts: dict[str, int]) -> bool:
    strays = sum(rows for word, rows in counts.items() if word not in steps)
    return strays <= _MOST_STRAYS * sum(counts.values())


def _of_scale(counts: dict[str, int]) -> Steps | None:
    fits = []
    for scale in SCALES:
        places = {word: at for at, words in enumerate(scale, 1) for word in words}
        used = {word: places[_plain(word)] for word in counts if _plain(word) in places}
        taken = {*used.values()}
        # Two bare words prove no scale: S and M may be single and married.
        least = 2 if any(" " in _plain(word) for word in used) else 3
        if len(taken) >= least and _covers(used, counts):
            # The steps that no row has yet may come in later ones.
            unused = {word: at for word, at in places.items() if at not in taken}
            fits.append(((len(used), len(taken)), used | unused))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _of_ranges(counts: dict[str, int]) -> Steps | None:
    ranges = {word: found for word in counts if (found := _range(word))}
    units = {each.unit for each in ranges.values()} - {""}
    if len(units) > 1 and units <= _DAYS.keys():
        ranges, units = {word: each.in_days() for word, each in ranges.items()}, {"day"}
    spans = sorted({each[:2] for each in ranges.values()})
    has_ranges = any(low < high for low, high in spans)
    if not (len(spans) > 2 and has_ranges and len(units) <= 1 and _covers(ranges, counts)):
        return None
    places = {spans[0]: 1}
    for (low, high), following in pairwise(spans):
        if (gap := following[0] - high) < 0:
            return None
        # A gap wider than the ranges beside it is a range that no row is in.
        is_skipped = 0 < min(high - low, following[1] - following[0]) < gap and gap > 1
        places[following] = places[low, high] + 1 + is_skipped
    return {word: places[each[:2]] for word, each in ranges.items()}


def _range(word: str) -> _Range | None:
    if found := _INTERVAL.fullmatch(word):
        try:
            return _Range(float(found[1]), float(found[2]), "")
        except ValueError:
            return None
    if found := _BETWEEN.fullmatch(word):
        first, first_k, last, last_k, unit = found.groups()
        low, high = _value(first, first_k), _value(last, last_k)
        if last_k and not first_k and 1000 * low < high:  # 10-20k
            low *= 1000
        return _in_unit(low, high, unit) if low < high else None
    if found := _ONE_END.fullmatch(word):
        below, above, number, thousands, plus, unit, or_less, or_more = found.groups()
        value, is_open_above = _value(number, thousands), above or plus or or_more
        if unit and not (below or or_less or is_open_above or unit.removesuffix("s") in _DAYS):
            return None  # A code, such as 2b.
        return _in_unit(-inf if below or or_less else value, inf if is_open_above else value, unit)
    return None


def _value(digits: str, thousands: str | None) -> float:
    return float(digits.replace(",", "")) * (1000 if thousands else 1)


def _in_unit(low: float, high: float, unit: str | None) -> _Range:
    return _Range(low, high, (unit or "").removesuffix("s"))
