"""What each column of a sample holds, and how it writes its numbers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.preparation.apply import coded
from dendroflow.preparation.plan import MISSING_LEVEL, Category, Decision, Number, Plan, Words
from dendroflow.preparation.settings import Preparation
from dendroflow.sources import numbers
from dendroflow.sources.truths import PAIRS, TRUTHS, are_truths
from dendroflow.sources.vectors import is_list, numeric_lengths
from dendroflow.storage.inputs import Kind, NumberFormat

_SYMBOL = f"(?P<symbol>{numbers.SYMBOLS})"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]|$)"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^((\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([T, ].*\d:\d.*)?"
    r"|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?)$"
)
# Text is taken for numbers or dates if at least this share of its values are.
_MOSTLY = 0.5
# A column of truth values stays one with a few typos.
_STILL_TRUTHS = 0.95
_FIRST_CELLS = 50
_LISTS_READ, _LONG_LIST, _ONE_LENGTH = 300, 8, 0.9


class KnownTypes(NamedTuple):
    """What a source has said itself about cells that were stored as text."""

    numbers: frozenset[str] = frozenset()
    """The columns whose numbers were typed."""
    nulls: bool = False
    """Whether it has nulls, so that no word need stand for one."""
    orders: Mapping[str, Sequence[str]] = {}
    """The words of its ordered categories, from the lowest."""


UNTYPED = KnownTypes()


@dataclass
class ColumnProfile:
    """One column of the sample."""

    name: str
    cells: pa.ChunkedArray
    missing_words: list[str]
    number_format: NumberFormat = numbers.PLAIN
    # A value that reads as two different numbers, where nothing says which.
    ambiguous: str | None = None
    # Which of the usual words for a missing value mean that here.
    usual_missing: Sequence[str] = numbers.MISSING
    truth_kind: Kind | None = None
    # The words from the lowest, if the source has said so.
    order: Sequence[str] = ()
    sentinels: Sequence[float] = ()

    @cached_property
    def given(self) -> pa.ChunkedArray:
        """The cells that are not missing."""
        is_missing = numbers.find_missing(self.cells, self.missing_words, self.usual_missing)
        return self.cells.filter(~is_missing) if is_missing.any() else self.cells

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return numbers.as_text(self.given)

    @cached_property
    def parsed(self) -> numbers.Numbers:
        return numbers.parse_numbers(self.given, self.number_format, self.missing_words)

    @cached_property
    def values(self) -> np.ndarray:
        """The numbers among the cells, but for the sentinels, in ascending order."""
        values = self.parsed.values
        return np.sort(values[~(np.isnan(values) | np.isin(values, self.sentinels))])

    @cached_property
    def distinct_values(self) -> np.ndarray:
        return np.unique(self.values)

    @cached_property
    def invalid_cells(self) -> list[str]:
        """The distinct cells that are no numbers."""
        cells = self.given.filter(self.parsed.is_invalid)
        return sorted(numbers.as_text(cells).unique().to_pylist())

    @cached_property
    def word_counts(self) -> pd.Series:
        """The rows of each value as a category, the commonest first."""
        return self._counted(self.as_category)

    @cached_property
    def as_category(self) -> Category:
        """How to read the cells as words. Truth values take their commonest spelling."""
        usual = list(self.usual_missing)
        column = Category(name=self.name, levels={}, fill=MISSING_LEVEL, missing_words=usual)
        if self.truth_kind:
            counts = self._counted(column)
            pair = max(PAIRS, key=lambda pair: sum(counts.get(word, 0) for word in pair))
            column.levels = dict.fromkeys(pair, 0.5)
        return column

    def _counted(self, column: Category) -> pd.Series:
        words, codes = coded(self.cells, self.missing_words, column)
        counts = pd.Series(np.bincount(codes), words.to_pandas()).groupby(level=0).sum()
        return counts.sort_values(ascending=False, kind="stable")

    @property
    def levels(self) -> pd.Series:
        return self.word_counts.drop(MISSING_LEVEL, errors="ignore")

    @cached_property
    def list_lengths(self) -> np.ndarray:
        """Those of some of the cells. 0 stands for one that is no list of numbers."""
        if not (is_list(self.cells.type) or pa.types.is_string(self.cells.type)):
            return np.zeros(0, int)
        step = len(self.given) // _LISTS_READ + 1
        return numeric_lengths(self.given.take(np.arange(0, len(self.given), step)))

    @cached_property
    def vector_length(self) -> int:
        """The length of the column's vectors, or 0 if it holds none.

        Short lists may be baskets, tags or places, so they must all but prove to be vectors.
        """
        length = int(np.bincount(self.list_lengths, minlength=1).argmax())
        if length < 2 or (share := (self.list_lengths == length).mean()) <= _MOSTLY:
            return 0
        if length >= _LONG_LIST or (is_list(self.cells.type) and share >= _ONE_LENGTH):
            return length
        is_varied = len(self.text.unique()) > min(20, len(self.given) / 2)
        is_pair = self.share_matching(r"^\s*\(") > _MOSTLY
        return length if share >= _ONE_LENGTH and is_varied and not is_pair else 0

    @cached_property
    def kind(self) -> Kind:
        if not len(self.given):
            return "empty"
        if self.vector_length:
            return "text"
        if self.truth_kind:
            return self.truth_kind
        if numbers.is_date(self.cells.type) or self.number_format.is_date:
            return "date"
        if len(self.values) >= _MOSTLY * len(self.given):
            return "number"
        return "date" if self.share_matching(_DATE) >= _MOSTLY else "text"

    def share_matching(self, pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(self.text, pattern)).as_py() or 0


def profile_columns(
    sample: pa.Table,
    settings: Preparation,
    earlier: Plan | None = None,
    typed: KnownTypes = UNTYPED,
) -> list[ColumnProfile]:
    columns = [
        ColumnProfile(name, sample[name], settings.missing_words, order=typed.orders.get(name, ()))
        for name in sample.column_names
    ]
    decisions = {each.name: each for each in (earlier.columns if earlier else [])}
    _detect_number_formats(columns, settings, decisions, typed)
    return [_with_words_read(each, decisions.get(each.name), typed) for each in columns]


def number_formats_in(rows: pa.Table, plan: Plan) -> dict[str, NumberFormat]:
    """How new rows write the plan's numbers. Where they leave a doubt, as the fitted rows did."""
    fitted = {each.name: each for each in plan.features if isinstance(each, Number)}
    names = (name for name in rows.column_names if name in fitted)
    columns = [ColumnProfile(name, rows[name], plan.missing_words) for name in names]
    _detect_number_formats(columns, Preparation(), fitted, UNTYPED)
    return {each.name: each.number_format for each in columns}


def _detect_number_formats(
    columns: list[ColumnProfile],
    settings: Preparation,
    earlier: Mapping[str, Decision],
    typed: KnownTypes,
) -> None:
    """Where a column's numbers could have either decimal mark, the other columns settle it."""
    written = [each for each in columns if pa.types.is_string(each.cells.type) and len(each.given)]
    written = [each for each in written if not each.vector_length]
    readings = [(column, *_detect_format(column)) for column in written]
    # A typed number has a point, whatever the text around it has, and says nothing of that text.
    guessed = [each for each in readings if each[0].name not in typed.numbers or each[2] == ","]
    votes = Counter(mark for _, _, mark, _ in guessed if mark)
    usual = settings.decimal or (votes.most_common(1)[0][0] if votes else None)
    for column, number_format, _, _ in readings:
        column.number_format = number_format
    for column, number_format, mark, doubtful in guessed:
        before = earlier.get(column.name)
        known = before.number_format.decimal if isinstance(before, Number) else None
        mark = settings.decimal or mark or usual or known
        column.number_format = number_format.model_copy(update={"decimal": mark or "."})
        column.ambiguous = None if mark else doubtful


def _with_words_read(
    column: ColumnProfile, earlier: Decision | None, typed: KnownTypes
) -> ColumnProfile:
    """Settles whether the column holds truth values, and which of its words mean missing."""
    kind, known = column.kind, earlier.truth_kind if earlier else None
    if kind in ("number", "text") and _holds_truths(column, were_truths=bool(known)):
        kind = known or kind
        number_format = column.number_format.model_copy(update={"is_truth": True})
        column = replace(column, truth_kind=kind, number_format=number_format)
    if kind != "text":
        return column
    usual: Sequence[str] = numbers.MISSING_AMONG_WORDS
    if isinstance(earlier, Words) and earlier.missing_words is not None:
        usual = earlier.missing_words
    elif typed.nulls and not column.truth_kind:
        usual = ()
    elif column.truth_kind:
        usual = ("na", *usual)  # R writes TRUE, FALSE and NA.
    return replace(column, usual_missing=usual)


def _holds_truths(column: ColumnProfile, were_truths: bool) -> bool:
    if pa.types.is_nested(column.cells.type) or column.vector_length:
        return False
    if not were_truths:
        first = numbers.as_text(column.given[:_FIRST_CELLS]).to_pylist()
        if not any(cell.strip().lower().removesuffix(".0") in TRUTHS for cell in first):
            return False
    values, counts = pc.value_counts(column.text).flatten()
    words = numbers.to_words(pa.chunked_array([values])).to_pylist()
    rows = sum(
        count for word, count in zip(words, counts.to_pylist(), strict=True) if word in TRUTHS
    )
    is_still = were_truths and rows >= _STILL_TRUTHS * len(column.given)
    return is_still or are_truths(filter(None, words))


def _detect_format(column: ColumnProfile) -> tuple[NumberFormat, str | None, str | None]:
    """The column's format, the decimal mark that it proves, and else a value that is in doubt."""
    text = column.text
    if (values := numbers.plain_floats(text)) is not None:
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return numbers.PLAIN, None, None
        if (np.abs(values[values != values.round()]) < 1).any():
            return numbers.PLAIN, ".", None
    elif column.share_matching(_ISO_DATE) >= _MOSTLY:
        return NumberFormat(is_date=True), None, None
    text = pa.chunked_array([text.unique()])
    symbols = pc.extract_regex(text, _SYMBOL).drop_null().flatten()[0].to_pylist()
    symbol = max(sorted(set(symbols)), key=symbols.count, default="")
    point = numbers.parse_numbers(text, NumberFormat(symbol=symbol)).values
    comma = numbers.parse_numbers(text, NumberFormat(decimal=",", symbol=symbol)).values
    as_point, as_comma = np.isfinite(point).sum(), np.isfinite(comma).sum()
    number_format = NumberFormat(symbol=symbol)
    if max(as_point, as_comma) < _MOSTLY * len(text):
        return number_format, None, None
    if as_point != as_comma:
        return number_format, "." if as_point > as_comma else ",", None
    differs = np.isfinite(point) & (point != comma)
    if not differs.any():
        return number_format, None, None
    example = text[int(differs.argmax())].as_py()
    # 1.234 among its like has decimals. Beside 950, the point may as well group thousands.
    is_in_doubt = "," in example or (np.abs(point[~differs]) >= 100).any()
    return number_format, None, example if is_in_doubt else None
