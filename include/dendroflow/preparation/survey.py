"""What each column of a sample holds, and how it spells its numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.config.preparation import Preparation
from dendroflow.data import numbers
from dendroflow.preparation.apply import coded
from dendroflow.preparation.plan import MISSING_LEVEL, Number, Plan
from dendroflow.storage.intake import Kind, Spelling

_SYMBOL = r"(?P<symbol>[$€£¥₹₩₽₺%])"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]|$)"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^((\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([T, ].*\d:\d.*)?"
    r"|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?)$"
)
# Text is taken for numbers or dates if at least this share of its values are.
_MOSTLY = 0.5


@dataclass
class Survey:
    """One column of the sample."""

    name: str
    cells: pa.ChunkedArray
    missing_words: list[str]
    spelling: Spelling = numbers.PLAIN
    # A value that reads as two different numbers, where nothing says which.
    ambiguous: str | None = None

    @cached_property
    def given(self) -> pa.ChunkedArray:
        """The cells that are not missing."""
        is_missing = numbers.find_missing(self.cells, self.missing_words)
        return self.cells.filter(~is_missing) if is_missing.any() else self.cells

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return numbers.as_text(self.given)

    @cached_property
    def parsed(self) -> numbers.Numbers:
        return numbers.parse_numbers(self.given, self.spelling, self.missing_words)

    @cached_property
    def values(self) -> np.ndarray:
        """The numbers among the cells, in ascending order."""
        return np.sort(self.parsed.values[~np.isnan(self.parsed.values)])

    @cached_property
    def distinct_values(self) -> np.ndarray:
        return np.unique(self.values)

    @cached_property
    def strays(self) -> list[str]:
        """The distinct cells that are no numbers."""
        return sorted(numbers.as_text(self.given.filter(self.parsed.is_stray)).unique().to_pylist())

    @cached_property
    def word_counts(self) -> pd.Series:
        """The rows of each value as a category, the commonest first."""
        words, codes = coded(self.cells, self.missing_words)
        counts = pd.Series(np.bincount(codes), words.to_pandas()).groupby(level=0).sum()
        return counts.sort_values(ascending=False, kind="stable")

    @property
    def levels(self) -> pd.Series:
        return self.word_counts.drop(MISSING_LEVEL, errors="ignore")

    @cached_property
    def kind(self) -> Kind:
        if not len(self.given):
            return "empty"
        if numbers.is_date(self.cells.type) or self.spelling.is_date:
            return "date"
        if len(self.values) >= _MOSTLY * len(self.given):
            return "number"
        return "date" if self.share_matching(_DATE) >= _MOSTLY else "text"

    def share_matching(self, pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(self.text, pattern)).as_py() or 0


def survey(sample: pa.Table, settings: Preparation, earlier: Plan | None = None) -> list[Survey]:
    """Where a column's numbers could have either decimal mark, the other columns settle it."""
    columns = [Survey(name, sample[name], settings.missing_words) for name in sample.column_names]
    written = [each for each in columns if pa.types.is_string(each.cells.type) and len(each.given)]
    readings = [_reading(each) for each in written]
    votes = Counter(mark for _, mark, _ in readings if mark)
    usual = settings.decimal or (votes.most_common(1)[0][0] if votes else None)
    known = {
        column.name: column.spelling.decimal
        for column in (earlier.features if earlier else [])
        if isinstance(column, Number)
    }
    for column, (spelling, mark, doubtful) in zip(written, readings, strict=True):
        mark = settings.decimal or mark or usual or known.get(column.name)
        column.spelling = spelling.model_copy(update={"decimal": mark or "."})
        column.ambiguous = None if mark else doubtful
    return columns


def _reading(column: Survey) -> tuple[Spelling, str | None, str | None]:
    """The column's spelling, the decimal mark that it proves, and else a value that is in doubt."""
    text = column.text
    if (values := numbers.plain_floats(text)) is not None:
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return numbers.PLAIN, None, None
        if (np.abs(values[values != values.round()]) < 1).any():
            return numbers.PLAIN, ".", None
    elif column.share_matching(_ISO_DATE) >= _MOSTLY:
        return Spelling(is_date=True), None, None
    text = pa.chunked_array([text.unique()])
    symbols = pc.extract_regex(text, _SYMBOL).drop_null().flatten()[0].to_pylist()
    symbol = max(sorted(set(symbols)), key=symbols.count, default="")
    point = numbers.parse_numbers(text, Spelling(symbol=symbol)).values
    comma = numbers.parse_numbers(text, Spelling(decimal=",", symbol=symbol)).values
    as_point, as_comma = np.isfinite(point).sum(), np.isfinite(comma).sum()
    spelling = Spelling(symbol=symbol)
    if max(as_point, as_comma) < _MOSTLY * len(text):
        return spelling, None, None
    if as_point != as_comma:
        return spelling, "." if as_point > as_comma else ",", None
    differs = np.isfinite(point) & (point != comma)
    if not differs.any():
        return spelling, None, None
    example = text[int(differs.argmax())].as_py()
    # 1.234 among its like has decimals. Beside 950, the point may as well group thousands.
    is_in_doubt = "," in example or (np.abs(point[~differs]) >= 100).any()
    return spelling, None, example if is_in_doubt else None
