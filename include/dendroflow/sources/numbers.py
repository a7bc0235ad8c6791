"""Numbers as people write them, and the words for a missing value."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.sources.truths import TRUTHS
from dendroflow.storage.inputs import NumberFormat

# Among words, NA may be North America and None a plan. Among numbers, they mean missing too.
MISSING_AMONG_WORDS = ("n/a", "#n/a", "nan", "null", "?", "-")
MISSING: tuple[str, ...] = ("na", "none", *MISSING_AMONG_WORDS)
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
SYMBOLS = "[$€£¥₹₩₽₺%]"
PLAIN, _COMMA = NumberFormat(), NumberFormat(decimal=",")
# Spreadsheets' two ways: 1,234.5 and 1.234,5.
_PATTERNS = {
    ".": rf"{NUMBER}|^[+-]?[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?$",
    ",": r"^[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?$|^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$",
}
_SECONDS_A_DAY = 86_400


class Numbers(NamedTuple):
    values: np.ndarray
    """NaN where the cell is missing or invalid."""
    is_invalid: np.ndarray
    """Where the cell is neither missing nor a finite number."""


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as strings."""
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, maps and bytes.
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())


def blank_missing(
    text: pa.ChunkedArray, words: Sequence[str] = (), usual: Sequence[str] = MISSING
) -> pa.ChunkedArray:
    """Turn the `usual` words for a missing value, and any further `words`, into nulls."""
    return pc.if_else(_is_word_for_missing(text, [*usual, *words]), None, text)


def to_words(
    column: pa.ChunkedArray, words: Sequence[str] = (), usual: Sequence[str] = MISSING
) -> pa.ChunkedArray:
    """Text in which Cat, cat and cat. are one word, as are 1 and 1.0. Missing values are null."""
    text = pc.utf8_lower(pc.utf8_normalize(blank_missing(as_text(column), words, usual), "NFKC"))
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"^(-?\d+)\.0$", r"\1")
    return blank_missing(pc.utf8_rtrim(text, "."), usual=usual)


def find_missing(
    column: pa.ChunkedArray, words: Sequence[str] = (), usual: Sequence[str] = MISSING
) -> np.ndarray:
    is_missing = np.asarray(pc.is_null(column, nan_is_null=True))
    if pa.types.is_string(column.type):
        return is_missing | np.asarray(_is_word_for_missing(column, [*usual, *words]))
    if words and is_numeric(column.type):
        return is_missing | np.isin(_floats(column), _placeholders(words))
    return is_missing


def parse_numbers(
    column: pa.ChunkedArray, number_format: NumberFormat = PLAIN, words: Sequence[str] = ()
) -> Numbers:
    """A column of any type as float64."""
    if is_date(column.type):
        seconds = column.cast(pa.timestamp("s", getattr(column.type, "tz", None)), safe=False)
        values = _floats(seconds.cast(pa.int64())) / _SECONDS_A_DAY
        return Numbers(values, np.zeros(len(values), bool))
    if is_numeric(column.type):
        values = _floats(column)
        is_invalid = np.isinf(values)
    else:
        values, is_invalid = _parse_text(as_text(column), number_format, words)
    is_null = is_invalid | np.isin(values, _placeholders(words)) if words else is_invalid
    return Numbers(np.where(is_null, np.nan, values) if is_null.any() else values, is_invalid)


def to_numbers(table: pa.Table, name: str) -> np.ndarray:
    """A column as float64, with NaN where a value is missing. Any other word is an error."""
    column = table[name]
    if is_numeric(column.type):
        return _floats(column)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, not numbers")
    text = as_text(column)
    if (values := plain_floats(text)) is not None:
        return values
    point = parse_numbers(text)
    first_comma = pc.index(pc.match_substring(text, ","), True).as_py()
    if first_comma < 0 and not point.is_invalid.any():
        return point.values
    comma = parse_numbers(text, _COMMA)
    if point.is_invalid.any() and comma.is_invalid.any():
        row = int(max(point.is_invalid.argmax(), comma.is_invalid.argmax()))
        value = text[row].as_py()
        raise InputError(f"column {name!r}, data row {row + 1}: {value!r} is not a number")
    if not point.is_invalid.any() and not comma.is_invalid.any():
        raise InputError(
            f"column {name!r}, data row {first_comma + 1}: the comma in "
            f"{text[first_comma].as_py()!r} may mark decimals or thousands. Save the numbers with "
            "a decimal point and no grouping"
        )
    return comma.values if point.is_invalid.any() else point.values


def has_decimal_comma(text: pa.ChunkedArray) -> bool:
    """Whether more of the cells with a comma are numbers if it marks decimals, not thousands."""
    cells = pc.replace_substring_regex(text.filter(pc.match_substring(text, ",")), SYMBOLS, "")
    as_comma, as_point = (_normalised(cells, each) for each in (_COMMA, PLAIN))
    return bool(as_comma.null_count < as_point.null_count)


def without_decimal_mark(number: str) -> str:
    """1.234 as 1234e-3, which is the same number whichever mark the text around it has."""
    sign, digits, exponent = Decimal(number).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def without_decimal_marks(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Likewise for each number with a point among the cells."""
    has_point = pc.and_(pc.match_substring(text, "."), pc.match_substring_regex(text, NUMBER))
    pointed = text.filter(has_point).unique()
    markless = pa.array(map(without_decimal_mark, pointed.to_pylist()), pa.string())
    return pc.coalesce(markless.take(pc.index_in(text, pointed)), text)


def plain_floats(text: pa.ChunkedArray) -> np.ndarray | None:
    """The numbers, if Arrow reads every cell as one, which is far quicker than any pattern."""
    try:
        return _floats(text)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _parse_text(
    text: pa.ChunkedArray, number_format: NumberFormat, words: Sequence[str]
) -> Numbers:
    if number_format.is_truth:
        number_format = number_format.model_copy(update={"is_truth": False})
        text = text if plain_floats(text) is not None else _truths_as_digits(text)
    if number_format == PLAIN and (values := plain_floats(text)) is not None:
        return Numbers(values, np.isinf(values))
    text = blank_missing(text, words)
    if number_format.is_date:
        day = pc.utf8_slice_codeunits(text, 0, 10)
        values = parse_numbers(pc.strptime(day, "%Y-%m-%d", "s", error_is_null=True)).values
    elif number_format != PLAIN or (values := plain_floats(text)) is None:
        values = _floats(_normalised(text, number_format))
    return Numbers(values, np.asarray(text.is_valid()) & ~np.isfinite(values))


def _truths_as_digits(text: pa.ChunkedArray) -> pa.ChunkedArray:
    digits = pa.array([str(int(is_true)) for is_true in TRUTHS.values()])
    return pc.coalesce(digits.take(pc.index_in(to_words(text), pa.array(list(TRUTHS)))), text)


def _normalised(text: pa.ChunkedArray, number_format: NumberFormat) -> pa.ChunkedArray:
    """Numbers with a decimal point and nothing else, and nulls for all other text."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        wide_digits = pc.match_substring_regex(text, "[０-９]")
        text = pc.if_else(wide_digits, pc.utf8_normalize(text, "NFKC"), text)
        text = pc.replace_substring(text, "−", "-")
    if number_format.symbol:
        text = pc.replace_substring_regex(text, rf"\p{{Zs}}?[{number_format.symbol}]\p{{Zs}}?", "")
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"[\p{Zs}'’](\d{3})\b", r"\1")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$", r"-\1")  # An accountant's minus.
    text = pc.if_else(pc.match_substring_regex(text, _PATTERNS[number_format.decimal]), text, None)
    if number_format.decimal == ".":
        return pc.replace_substring(text, ",", "")
    return pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")


def _is_word_for_missing(text: pa.ChunkedArray, words: Sequence[str]) -> pa.ChunkedArray:
    known = pa.array(["", *(word.strip().lower() for word in words)])
    return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), known)


def _placeholders(words: Sequence[str]) -> np.ndarray:
    """The numbers among the words for a missing value, such as -999."""
    return _floats(_normalised(pa.chunked_array([list(words)], pa.string()), PLAIN))


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_decimal(column.type):
        column = as_text(column)  # Arrow's own cast can miss the nearest float.
    return np.asarray(column.cast(pa.float64(), safe=False))
