"""Judges what a column is: a number, a category, or something to leave out."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.plan import Reason
from dendroflow.sources.dialects import ROW_NAMES

Role = Literal["number", "ordered", "category", "vector", "embedded text"] | Reason

MAX_LEVELS = 20
# A column needs values in a third of the rows, or in a tenth if those are many.
_FILLED, _LEAST_FILLED, _MANY_VALUES = 1 / 3, 0.1, 100
_LONG_VECTOR = 8
_MOST_INVALID = 0.05
_NEARLY_UNIQUE = 0.9
_ELEMENTS = r"\s*[-+.\d][-+.\deE]*([,\s]+[-+.\d][-+.\deE]*)+\s*"
_VECTOR = rf"^(\[{_ELEMENTS}\]|\({_ELEMENTS}\)|\{{{_ELEMENTS}\}})$"
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "pk"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "phone", "sku", "isbn", "ssn"}
_NUMBERING_WORDS = {"no", "nr", "num", "number", "code", "index", "idx", "row"}


def judge(column: ColumnProfile) -> tuple[Role, str]:
    """The column's role, and a warning if a person should look at it."""
    kind = column.cells.type
    if column.kind == "empty":
        return "missing", ""
    if column.vector_length:
        return "vector", ""
    if len(lengths := column.list_lengths[column.list_lengths > 0]) and holds_lists(column):
        return "nested", _ragged_warning(column.name, lengths)
    if holds_lists(column) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return "nested", ""
    if column.name == ROW_NAMES:
        return "identifier", ""
    if column.kind == "date":
        return "date", ""
    if column.kind == "text":
        return _judge_text(column)
    if _is_identifier(column):
        return _category_or("identifier", column), ""
    if _is_counter(column):
        return "counter", ""
    if column.invalid_cells and not _has_few_invalid(column):
        return _judge_mixed(column)
    if _is_constant(column) and not column.invalid_cells:
        return "constant", ""
    return "number", ""


def has_enough_values(values: int, rows: int) -> bool:
    """Imputed from fewer, a column would be mostly copies of them."""
    return values >= max(_LEAST_FILLED * rows, min(_FILLED * rows, _MANY_VALUES))


def holds_lists(column: ColumnProfile) -> bool:
    """Typed lists and maps, or vectors as JSON and CSV files write them."""
    if pa.types.is_nested(column.cells.type):
        return True
    is_written = column.kind == "text" and column.share_matching(_VECTOR) > 0.5
    return is_written and len(column.levels) > MAX_LEVELS


def holds_codes(column: ColumnProfile) -> bool:
    """Whether a column of digits must stay text, to keep its zeros, its letters or its length."""
    is_numbered = bool(_NUMBERING_WORDS.intersection(words_of(column.name)[-1:]))
    has_letters = len(column.invalid_cells) > (0 if is_numbered else 3)
    is_long = _is_whole(column.values) and np.abs(column.values).max() > 2**53
    is_padded = column.share_matching(r"^0\d+$") > 0
    return bool(has_letters or is_long or is_padded or is_named_id(column.name))


def is_named_id(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def is_nearly_unique(column: ColumnProfile) -> bool:
    return len(column.text.unique()) >= _NEARLY_UNIQUE * len(column.given)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _ragged_warning(name: str, lengths: np.ndarray) -> str:
    low, high = lengths.min(), lengths.max()
    if low == high or high < _LONG_VECTOR:
        return ""
    return (
        f"Column {name!r} is left out: its lists have from {low} to {high} numbers, and vectors "
        "need one length."
    )


def _judge_text(column: ColumnProfile) -> tuple[Role, str]:
    if len(column.distinct_values) > MAX_LEVELS and len(column.invalid_cells) <= 3:
        return _judge_mixed(column)
    if len(column.word_counts) == 1:
        return "constant", ""
    if column.share_matching(r"(\S+\s+){6}") > 0.5:
        return "text", ""
    if not is_nearly_unique(column):
        return _category_or("identifier" if is_named_id(column.name) else "scattered", column), ""
    is_code = is_named_id(column.name) or column.share_matching(r"\s") < 0.5
    return "identifier" if is_code else "text", ""


def _category_or(otherwise: Role, column: ColumnProfile) -> Role:
    """A category's values repeat, and a few of them cover most rows."""
    levels, rows = column.levels, len(column.given)
    if len(column.word_counts) == 1:
        return "constant"
    is_few = len(levels) <= MAX_LEVELS or (
        otherwise != "identifier" and levels.iloc[:MAX_LEVELS].sum() > rows / 2
    )
    return "category" if is_few and len(levels) <= max(rows / 2, 2) else otherwise


def _is_identifier(column: ColumnProfile) -> bool:
    """Whether the digits name things, and do not measure them."""
    values, words = column.values, words_of(column.name)
    if not _is_whole(values):
        return False
    if is_named_id(column.name) or _CODE_WORDS.intersection(words[-2:]):
        return True
    if pa.types.is_string(column.cells.type) and column.share_matching(r"^0\d+$") > _MOST_INVALID:
        return True
    if len(column.distinct_values) < _NEARLY_UNIQUE * len(values) or values[0] < 0:
        return values[0] > 2**53 and is_nearly_unique(column)  # Floats cannot tell these apart.
    # Account numbers and time stamps: long, and all of one length.
    is_long = values[0] >= 1e9 and len(str(int(values[0]))) == len(str(int(values[-1])))
    return is_long or (bool(words) and words[-1] in _NUMBERING_WORDS)


def _is_counter(column: ColumnProfile) -> bool:
    """Whether whole numbers repeat far less than measurements in so small a range would."""
    rows, distinct = len(column.values), column.distinct_values
    if len(distinct) < max(_NEARLY_UNIQUE * rows, 4) or not _is_whole(distinct):
        return False
    if distinct[-1] - distinct[0] > 2**53:
        return False
    places = (distinct[-1] - distinct[0]) / np.gcd.reduce(np.diff(distinct).astype(np.int64)) + 1
    expected_repeats = rows**2 / (2 * places)
    is_gapless = distinct[-1] - distinct[0] + 1 == rows == len(distinct)
    return bool(is_gapless or expected_repeats >= 10 * (rows - len(distinct) + 1))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _has_few_invalid(column: ColumnProfile) -> bool:
    """A few typos, or one or two placeholders among measurements."""
    is_measured = len(column.distinct_values) > min(MAX_LEVELS, len(column.values) / 2)
    most = max(_MOST_INVALID * len(column.given), 1)
    has_placeholders = is_measured and len(column.invalid_cells) <= 3
    return column.parsed.is_invalid.sum() <= most or has_placeholders


def _judge_mixed(column: ColumnProfile) -> tuple[Role, str]:
    is_graded = len(column.levels) <= min(MAX_LEVELS, len(column.given) / 2)
    outcome = "is used as a category" if is_graded else "is left out"
    example = column.invalid_cells[0][:40]
    return "category" if is_graded else "mixed", (
        f"Column {column.name!r} mixes numbers with words such as {example!r}, and "
        f"{outcome}. If the words mean missing, list them in preparation.missing_words."
    )


def _is_constant(column: ColumnProfile) -> bool:
    """Also if it varies by rounding noise alone."""
    kind = np.float32 if pa.types.is_float32(column.cells.type) else np.float64
    low, high = column.values[0], column.values[-1]
    return bool(high / 2 - low / 2 <= 4 * np.finfo(kind).eps * abs(high))
