"""Recognises a category's levels in an input that writes them another way."""

import re
from collections.abc import Collection

from dendroflow.sources.numbers import MISSING
from dendroflow.sources.truths import PAIRS, aliases_of_pair

# Not 1,000, whose comma may group thousands.
_NUMBER = re.compile(r"(?!-?\d+,\d{3}$)(-?)0*(\d+)(?:[.,](\d*?)0*)?")
_SPELLED_OUT = PAIRS[:2]


def truth_pair(levels: Collection[str]) -> tuple[str, str] | None:
    """The words for true and false, if those are the levels. Yes and no may have a third."""
    words = {*levels} - {"", *MISSING}
    pairs = [pair for pair in PAIRS if words & {*pair}]
    if len(pairs) != 1:
        return None
    (pair,) = pairs
    return pair if words <= {*pair} or (pair in _SPELLED_OUT and {*pair} <= words) else None


def aliases(levels: Collection[str]) -> dict[str, str]:
    """Other words for the levels: 1 for true, and a typed 1.5 or 7 for the text 1,50 or 007."""
    found = {}
    for level in levels:
        if number := _NUMBER.fullmatch(level):
            sign, whole, decimals = number.groups()
            for mark in ".,":
                found[f"{sign}{whole}{mark}{decimals}" if decimals else sign + whole] = level
    if pair := truth_pair(levels):
        found |= aliases_of_pair(pair)
    return {word: level for word, level in found.items() if word not in levels}
