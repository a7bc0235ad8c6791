"""Applies a filter to rows, and to what is known of files before they are read."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.sources.filters import ColumnTest, Condition, renamed, tests_of
from dendroflow.sources.numbers import find_missing
from dendroflow.sources.scans import Columns, IsNeeded, Scan, Split

_COMPARISONS = {
    "=": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
Cells: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class NarrowedSplit:
    """A split without the rows that fail a filter, and with nulls for columns that are not needed.

    Those keep their names, so that the gates and the settings still find them.
    """

    split: Split
    condition: Condition | None
    names: list[str]
    needed: list[str]

    @property
    def rows(self) -> int:
        return self.split.rows

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        names = self.names if columns is None else list(columns)
        given, condition = {*names} & {*self.needed}, self.condition
        tested = {test.column for test in tests_of(condition)} if condition else set()
        for block in self.split.blocks(sorted(given | tested) or self.needed[:1]):
            block = block.filter(_matches(condition, block)) if condition else block
            fields = [block.field(it) if it in given else pa.field(it, pa.null()) for it in names]
            cells = [block[it] if it in given else pa.nulls(len(block)) for it in names]
            yield pa.table(cells, schema=pa.schema(fields))


def narrowed(scan: Scan, condition: Condition | None, is_needed: IsNeeded | None) -> Scan:
    if not condition and not is_needed:
        return scan
    schema = next(scan.blocks()).schema
    condition = condition and bound(condition, schema.names)
    if condition:
        _matches(condition, schema.empty_table())  # A value of the wrong type shows now.
    names = schema.names
    needed = [name for name in names if is_needed and is_needed(name)] or names
    splits = [NarrowedSplit(each, condition, names, needed) for each in scan.splits]
    return replace(scan, splits=splits)


def bound(condition: Condition, names: Sequence[str]) -> Condition:
    """With the columns spelled as the table spells them."""

    def spelled(name: str) -> str:
        alike = [each for each in names if each.casefold() == name.casefold()]
        if name not in names and len(alike) != 1:
            raise InputError(f"filter: there is no column {name!r}, only {', '.join(names)}")
        return name if name in names else alike[0]

    return renamed(condition, spelled)


def may_match(
    condition: Condition,
    files: int,
    values: Mapping[str, Cells],
    bounds: Mapping[str, tuple[Cells, Cells]],
) -> np.ndarray:
    """For each file, by the value that all its rows have in a column, or its least and greatest."""

    def passes(test: ColumnTest) -> np.ndarray:
        if test.column in values:
            return _passes(test, values[test.column])
        possible = np.ones(files, bool)
        if test.column in bounds and test.operator in ("=", "<", "<=", ">", ">="):
            low, high = bounds[test.column]
            if pa.types.is_string(low.type) and not isinstance(test.value, str):
                return possible  # Numbers have another order than their text.
            if ">" not in test.operator:
                possible &= _passes(test._replace(operator=_or_equal("<", test)), low, True)
            if "<" not in test.operator:
                possible &= _passes(test._replace(operator=_or_equal(">", test)), high, True)
        return possible

    return _evaluated(condition, passes)


def typed_value(test: ColumnTest, kind: pa.DataType) -> Any:
    """The test's value, as a column of this type holds it. A time without a zone is in UTC."""
    value = test.value
    try:
        if isinstance(value, bool) or pa.types.is_boolean(kind):
            if pa.types.is_boolean(kind):
                return pa.scalar(str(value)).cast(kind).as_py()
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
            number = Decimal(str(value))
            if pa.types.is_floating(kind):
                return pa.scalar(float(number), kind).as_py()
            return int(number) if number == int(number) and abs(number) < 2**63 else float(number)
        elif pa.types.is_decimal(kind):
            return Decimal(str(value))
        elif pa.types.is_string(kind):
            return value
        elif pa.types.is_date(kind):
            return date.fromisoformat(str(value))
        elif pa.types.is_timestamp(kind):
            time = datetime.fromisoformat(str(value))
            time = time.astimezone(UTC) if time.tzinfo else time
            return time.replace(tzinfo=UTC if kind.tz else None)
    except (ArithmeticError, ValueError):
        pass
    raise _mismatch(test, f"is of type {kind}")


def _mismatch(test: ColumnTest, reason: str) -> InputError:
    value = repr(test.value) if isinstance(test.value, str) else test.value
    return InputError(f"filter: {test.column!r} {reason}, and cannot be compared with {value}")


def _or_equal(sign: str, test: ColumnTest) -> str:
    return sign if test.operator == sign else f"{sign}="


def _matches(condition: Condition, block: pa.Table) -> np.ndarray:
    return _evaluated(condition, lambda test: _passes(test, block[test.column]))


def _evaluated(condition: Condition, passes: Callable[[ColumnTest], np.ndarray]) -> np.ndarray:
    if isinstance(condition, ColumnTest):
        return passes(condition)
    join = np.logical_and if condition.operator == "AND" else np.logical_or
    return reduce(join, (_evaluated(part, passes) for part in condition.parts))


def _passes(test: ColumnTest, cells: Cells, if_null: bool = False) -> np.ndarray:
    if test.value is None:
        return np.asarray(cells.is_null(nan_is_null=True)) == (test.operator == "IS NULL")
    if pa.types.is_null(cells.type):
        return np.full(len(cells), if_null)
    if pa.types.is_string(cells.type) and isinstance(test.value, Decimal):
        cells = _numbers(test, cells)
    elif pa.types.is_string(cells.type) and _orders_dates(test):
        cells = _dates(test, cells)
    try:
        passed = _COMPARISONS[test.operator](cells, typed_value(test, cells.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError):
        raise _mismatch(test, f"is of type {cells.type}") from None
    return np.asarray(passed.fill_null(if_null), bool)


def _orders_dates(test: ColumnTest) -> bool:
    return test.operator not in ("=", "!=") and bool(re.match(_ISO_DATE, str(test.value)))


def _dates(test: ColumnTest, text: Cells) -> Cells:
    """Only one spelling of dates has their order."""
    text = pc.if_else(find_missing(text, []), None, text)
    others = text.filter(pc.invert(pc.match_substring_regex(text, _ISO_DATE)))
    if len(others):
        raise _mismatch(test, f"holds text such as {others[0].as_py()[:40]!r}")
    return text


def _numbers(test: ColumnTest, text: Cells) -> Cells:
    text = pc.if_else(find_missing(text, []), None, pc.utf8_trim_whitespace(text))
    try:
        is_whole = pc.all(pc.match_substring_regex(text, r"^-?\d{1,18}$")).as_py()
        return text.cast(pa.int64() if is_whole and test.value % 1 == 0 else pa.float64())  # type: ignore[operator]
    except pa.ArrowInvalid as error:
        raise _mismatch(test, f"holds more than plain numbers ({error})") from None
