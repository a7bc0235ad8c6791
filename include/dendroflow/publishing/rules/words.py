"""Conditions on the words of a text. SQL cannot embed one, so rules go by key words instead."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.core.rows import Ints
from dendroflow.preparation.key_words import key_words
from dendroflow.publishing.rules import sql
from dendroflow.publishing.rules.columns import Places
from dendroflow.publishing.rules.records import Condition
from dendroflow.sources.numbers import as_text

_LACKS, _CONTAINS = 1, 2
_MOST_WORDS, _MOST_EACH, _SHORT = 250, 8, 3


class WordBins:
    """Whether a text has one word, or, unless that is short, a word that begins with it."""

    is_ordered = False

    def __init__(self, name: str, word: str, lowered: pa.ChunkedArray) -> None:
        self.name, self._word = name, word
        ending = "([^a-z].*)?" if len(word) <= _SHORT else ".*"
        # Words hold only letters. DuckDB matches the whole text, and PostgreSQL any part.
        self._pattern = f"(?s)^(.*[^a-z])?{word}{ending}$"
        is_found = np.asarray(pc.match_substring(lowered, word)).copy()
        is_found[is_found] = pc.match_substring_regex(lowered.filter(is_found), self._pattern)
        self._bins = np.where(is_found, _CONTAINS, _LACKS)

    def bins_at(self, places: Places) -> Ints:
        return self._bins[places[self.name]]

    def condition(self, bins: list[int]) -> Condition:
        contains = _CONTAINS in bins
        text = f"lower(coalesce({sql.name(self.name)}::text, ''))"
        return Condition(
            column=self.name,
            operator="contains" if contains else "lacks",
            values=[self._word],
            or_missing=False,
            sql=f"{text} {'~' if contains else '!~'} {sql.literal(self._pattern)}",
        )


def word_bins(name: str, cells: pa.ChunkedArray, fitted: Ints, labels: Ints) -> list[WordBins]:
    """For the key words of the `fitted` rows."""
    count = int(np.clip(_MOST_WORDS // (labels.max() + 1), 2, _MOST_EACH))
    found = key_words(cells.take(fitted), labels[fitted], count)
    lowered = pc.utf8_lower(as_text(cells)).fill_null("")
    words = sorted({each.word for own in found.values() for each in own})
    return [WordBins(name, word, lowered) for word in words]
