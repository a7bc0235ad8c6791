"""Sorts a column's cells into bins, and words a set of those bins as a condition."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.core.decision_list import BINS
from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import coded, read_numbers
from dendroflow.preparation.plan import MISSING_LEVEL, Category, Number, Ordered, Scalar
from dendroflow.preparation.sentinels import spelled
from dendroflow.publishing.rules import sql
from dendroflow.publishing.rules.records import Condition, Operator
from dendroflow.publishing.rules.thresholds import round_thresholds
from dendroflow.sources.numbers import NUMBER, as_text, is_date, parse_numbers, plain_floats
from dendroflow.sources.truths import PAIRS

_MISSING_BIN = 0
_EPOCH = date(1970, 1, 1)

Places = Mapping[str, Ints]
"""Some rows: for each column, the rows of the sample whose cells they have."""


class ThresholdBins(ABC):
    """After the bin of missing values comes one up to each threshold, and one for the rest."""

    is_ordered, is_date = True, False
    name: str
    sources: list[str]
    values: Floats

    @abstractmethod
    def values_at(self, places: Places) -> Floats: ...

    @abstractmethod
    def spellings(self, block: pa.Table) -> Any:
        """How these cells are written, in brief."""

    @abstractmethod
    def note(self, spellings: Any) -> None:
        """Learn some `spellings`, so that the SQL can read them."""

    @abstractmethod
    def value_sql(self) -> str: ...

    def cut(self, fitted: Ints, labels: Ints) -> None:
        """Choose thresholds that suit the `fitted` rows."""
        self._thresholds = round_thresholds(self.values[fitted], labels[fitted])

    def bins_at(self, places: Places) -> Ints:
        values = self.values_at(places)
        bins = np.searchsorted(self._thresholds, values) + 1
        return np.where(np.isnan(values), _MISSING_BIN, bins)

    def condition(self, bins: list[int]) -> Condition:
        value, or_missing = self.value_sql(), _MISSING_BIN in bins
        given = [each for each in bins if _MISSING_BIN < each <= len(self._thresholds) + 1]
        if len(given) in (0, len(self._thresholds) + 1):
            return _presence(self.name, or_missing, f"{value} IS {'NOT ' * (not or_missing)}NULL")
        is_below = given[0] == 1
        threshold = self._thresholds[given[-1] - 1 if is_below else given[0] - 2]
        operator: Operator = "≤" if is_below else ">"
        text = constant = _as_digits(threshold)
        if self.is_date:
            text = str(_EPOCH + timedelta(int(threshold // 1)))
            constant = f"DATE '{text}'"
        elif is_below and threshold == 0 == np.nanmin(self.values):
            operator = "="
        test = f"{value} {operator.replace('≤', '<=')} {constant}"
        return Condition(
            column=self.name,
            operator=operator,
            values=[text],
            or_missing=or_missing,
            sql=f"coalesce({test}, TRUE)" if or_missing else test,
        )


class NumberBins(ThresholdBins):
    def __init__(
        self, column: Number, cells: pa.ChunkedArray, missing_words: Sequence[str]
    ) -> None:
        self.name, self.sources = column.name, [column.name]
        self._column, self._missing_words = column, missing_words
        self.is_date = column.number_format.is_date or is_date(cells.type)
        self._is_plain, self._sentinels = True, set[float]()
        self.values = self._read(cells)

    def values_at(self, places: Places) -> Floats:
        return self.values[places[self.name]]

    def spellings(self, block: pa.Table) -> tuple[bool, list[float]]:
        """Whether all are plain numbers, and those that mean missing."""
        if self.is_date:
            return True, []
        is_plain, written = True, plain_floats(cells := block[self.name])
        if written is None or self._column.number_format.decimal == ",":
            is_plain = False
            cells = cells.unique()
            written = parse_numbers(pa.chunked_array([cells]), self._column.number_format).values
        elif np.count_nonzero(~np.isfinite(written)) > cells.null_count:
            is_plain = False
        written = written[np.isfinite(written)]
        return is_plain, np.unique(written[np.isnan(self._read_floats(written))]).tolist()

    def note(self, spellings: tuple[bool, list[float]]) -> None:
        self._is_plain &= spellings[0]
        self._sentinels.update(spellings[1])

    def _read(self, cells: pa.ChunkedArray) -> Floats:
        values = read_numbers(cells, self._column, self._missing_words).values
        return np.floor(values) if self.is_date else values

    def _read_floats(self, values: Floats) -> Floats:
        return self._read(pa.chunked_array([values], pa.float64()))

    def value_sql(self) -> str:
        if self.is_date:
            return sql.day(self.name)
        value = sql.written_number(self.name, self._column.number_format)
        if self._is_plain:
            value = sql.plain_number(self.name)
        for sentinel in sorted(self._sentinels):
            value = f"nullif({value}, {_as_digits(sentinel)})"
        return value


class LevelBins:
    """After the bin of missing values comes one for each level, and one for all other values.

    In an ordered column, other values count as missing.
    """

    def __init__(
        self, column: Category | Ordered, cells: pa.ChunkedArray, missing_words: Sequence[str]
    ) -> None:
        self.name, self.sources = column.name, [column.name]
        self._column, self._missing_words = column, missing_words
        levels = [each for each in column.levels if each != MISSING_LEVEL]
        self.is_ordered = False
        if isinstance(column, Ordered) and len(column.steps) <= BINS - 2:
            self.is_ordered, levels = True, sorted(column.steps, key=column.steps.__getitem__)
        self._words = [MISSING_LEVEL, *levels[: BINS - 2]]
        self._others = len(self._words)
        self._spellings: list[set[str]] = [set() for _ in self._words]
        self._cells, self._bins = cells, self._read(cells)

    def cut(self, fitted: Ints, labels: Ints) -> None:
        """The levels are the plan's."""

    def bins_at(self, places: Places) -> Ints:
        bins = self._bins[places[self.name]]
        return bins % self._others if self.is_ordered else bins

    def spellings(self, block: pa.Table) -> list[str]:
        distinct = as_text(pa.chunked_array([block[self.name].unique().drop_null()]))
        return sorted(distinct.filter(self._read(distinct) < self._others).to_pylist())

    def note(self, listed: list[str]) -> None:
        """Learn these `spellings`, and how a database may spell them once typed."""
        typed = [*(each for text in listed for each in _once_typed(text)), *self._usual_words(), ""]
        texts = pa.chunked_array([[*listed, *typed]], pa.string())
        lowered = pc.utf8_lower(texts), pc.ascii_lower(texts)  # As the server's locale has it.
        for bin_, *spellings in zip(self._read(texts), *lowered, strict=True):
            if bin_ < self._others:
                self._spellings[bin_].update(each.as_py().strip(" ") for each in spellings)

    def condition(self, bins: list[int]) -> Condition:
        or_missing, levels = _MISSING_BIN in bins, range(1, self._others)
        passing = [each for each in levels if each in bins]
        failing = [each for each in levels if each not in bins]
        is_shorter = len(failing) < len(passing) - 1 and self._others not in self._bins
        is_negated = or_missing if self.is_ordered else self._others in bins or is_shorter
        listed = failing if is_negated else passing
        quoted = [*listed, _MISSING_BIN] if or_missing != is_negated else listed
        spellings = sql.literals(set().union(*(self._spellings[each] for each in quoted)))
        value = f"coalesce({sql.word(self.name)}, '')" if or_missing else sql.word(self.name)
        test = f"{value} {'NOT ' * is_negated}IN {spellings}"
        if not listed:
            return _presence(self.name, or_missing, test)
        operators: list[list[Operator]] = [["=", "in"], ["≠", "not in"]]
        return Condition(
            column=self.name,
            operator=operators[is_negated][len(listed) > 1],
            values=[self._as_written(each) for each in listed],
            or_missing=or_missing,
            sql=test,
        )

    def _read(self, cells: pa.ChunkedArray) -> Ints:
        words, places = coded(cells, self._missing_words, self._column)
        bins = pc.index_in(words, pa.array(self._words)).fill_null(self._others)
        return np.asarray(bins, np.int64)[places]

    def _usual_words(self) -> list[str]:
        """Each level's own word, and those that a column of truth values may be loaded with."""
        return [*self._words, *(word for pair in PAIRS for word in pair)]

    def _as_written(self, bin_: int) -> str:
        """The level's commonest spelling."""
        counts = as_text(self._cells.filter(self._bins == bin_)).value_counts()
        if not len(counts):
            return self._words[bin_]
        return str(counts.field(0)[np.argmax(counts.field(1))].as_py()).strip()


Bins = ThresholdBins | LevelBins


def bins_of(column: Scalar, cells: pa.ChunkedArray, missing_words: Sequence[str]) -> Bins:
    if not isinstance(column, Number):
        return LevelBins(column, cells, missing_words)
    numbers = NumberBins(column, cells, missing_words)
    if not np.isin(numbers.values[~np.isnan(numbers.values)], (0, 1)).all():
        return numbers
    # A database may hold these as booleans, which no comparison with a number accepts.
    flag = Category(name=column.name, levels={"1": 0.5, "0": 0.5}, fill=MISSING_LEVEL)
    return LevelBins(flag, cells, [*missing_words, *map(spelled, column.sentinels)])


def _presence(column: str, is_missing: bool, test: str) -> Condition:
    operator: Operator = "is missing" if is_missing else "is not missing"
    return Condition(column=column, operator=operator, values=[], or_missing=is_missing, sql=test)


def _once_typed(text: str) -> list[str]:
    """How databases print a number: DuckDB's floats end in .0, and PostgreSQL's do not."""
    if not re.fullmatch(NUMBER, text := text.strip()):
        return []
    return [repr(float(text)), _as_digits(float(text))]


def _as_digits(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
