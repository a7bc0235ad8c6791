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
_MOST_WORDS, _MOST_EACH = 250, 8


class WordBins:
    """Whether a text contains one word, even as a part of a longer one."""

    is_ordered = False

    def __init__(self, name: str, word: str, lowered: pa.ChunkedArray) -> None:
        self.name, self._word = name, word
        self._bins = np.where(pc.match_substring(lowered, word), _CONTAINS, _LACKS)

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
            sql=f"strpos({text}, {sql.literal(self._word)}) {'>' if contains else '='} 0",
        )


def word_bins(name: str, cells: pa.ChunkedArray, fitted: Ints, labels: Ints) -> list[WordBins]:
    """For the key words of the `fitted` rows."""
    count = int(np.clip(_MOST_WORDS // (labels.max() + 1), 2, _MOST_EACH))
    found = key_words(cells.take(fitted), labels[fitted], count)
    lowered = pc.utf8_lower(as_text(cells)).fill_null("")
    words = sorted({each.word for own in found.values() for each in own})
    return [WordBins(name, word, lowered) for word in words]
