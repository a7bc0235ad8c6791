"""The sample of a night's values that the next night is compared with."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats
from dendroflow.preparation.apply import coded, read_numbers
from dendroflow.preparation.plan import MISSING_LEVEL, Feature, Number, Vector
from dendroflow.sources.numbers import find_missing, parse_numbers

_WORD_LETTERS = 100


class RowSample(NamedTuple):
    rows: pa.Table
    keys: np.ndarray
    """A hash of each row's ID. Empty if the table has no IDs."""
    ids_count_rows: bool = False
    """Whether the IDs rise by one from row to row, as line numbers do."""


@dataclass(frozen=True, eq=False)
class Reference:
    """Sampled rows in their own units. A category is its word's place in `words`."""

    names: np.ndarray
    values: Floats
    """As (rows, columns), with NaN where a value is missing."""
    words: np.ndarray
    keys: np.ndarray
    exchanged: float = np.nan
    """The share of recurring IDs that traded clusters on that night, if it followed another."""

    @classmethod
    def of(
        cls,
        sample: RowSample,
        columns: list[Feature],
        missing_words: list[str],
        known: "Reference | None" = None,
    ) -> Self:
        """Words keep the places that they have in `known`. Vectors are left out."""
        columns = [each for each in columns if not isinstance(each, Vector)]
        places = {word: at for at, word in enumerate(known.words.tolist() if known else [])}
        values = np.empty((len(sample.rows), len(columns)))
        for at, column in enumerate(columns):
            cells = sample.rows[column.name]
            if isinstance(column, Number):
                numbers = read_numbers(cells, column, missing_words).values
                values[:, at] = numbers.clip(-1e150, 1e150)  # Their squares must be finite.
                continue
            words, codes = coded(cells, missing_words, column)
            numbered = [
                np.nan
                if word == MISSING_LEVEL
                else places.setdefault(word[:_WORD_LETTERS], len(places))
                for word in words.to_pylist()
            ]
            values[:, at] = np.array(numbered)[codes]
        names = np.array([column.name for column in columns], str)
        return cls(names, values, np.array(list(places), str), sample.keys)

    def column(self, name: str) -> Floats:
        return self.values[:, self._places[name]]

    def without(self, column: Feature, missing_words: list[str]) -> Floats:
        """The column, with NaN for these further words."""
        values = self.column(column.name)
        if isinstance(column, Number):
            return parse_numbers(pa.chunked_array([values]), words=missing_words).values
        words = pa.chunked_array([self.words.tolist()], pa.string())
        is_missing = np.isin(values, np.flatnonzero(find_missing(words, missing_words, usual=())))
        return np.where(is_missing, np.nan, values)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names.tolist())}
