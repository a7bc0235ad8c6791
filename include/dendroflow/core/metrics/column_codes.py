"""Reads a table of numbers, categories, booleans and missing values as numbers alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from dendroflow.core.rows import Floats

_NUMBERS = "integer", "floating", "mixed-integer-float", "decimal"
_DATES = "datetime64", "datetime", "date"
_DURATIONS = "timedelta64", "timedelta"

_Encoder = Callable[["pd.Series[Any]"], Floats]


class ColumnCodes:
    """Learns each column from one table, and then reads any table of those columns alike.

    A category becomes a whole number, and a missing value NaN. With `has_ranges`, numbers, times
    and ordered categories become shares of their range. Without, they are categories too.
    """

    def __init__(self, table: Any, has_ranges: bool) -> None:
        columns = (column for _, column in as_frame(table).items())
        self._encoders = [_encoder(column, has_ranges) for column in columns]

    def __call__(self, table: Any) -> Floats:
        pairs = zip(self._encoders, as_frame(table).items(), strict=True)
        return np.column_stack([encode(column) for encode, (_, column) in pairs])


def as_frame(table: Any) -> pd.DataFrame:
    if hasattr(table, "to_pandas"):  # Polars or Arrow.
        table = table.to_pandas()
    if not isinstance(table, pd.DataFrame | np.ndarray):
        table = np.array(table, dtype=object)  # Beside words, numbers would become words too.
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"X must be a table with rows and columns, but has shape {table.shape}")
    return pd.DataFrame(table)


def _encoder(column: "pd.Series[Any]", has_ranges: bool) -> _Encoder:
    as_numbers = _quantity(column) if has_ranges else None
    if as_numbers is None:
        try:
            levels = pd.factorize(column.astype(object), sort=True)[1]
        except TypeError as error:
            raise ValueError(f"column {column.name!r} cannot be categories: {error}") from error
        return partial(_level_numbers, pd.Index(levels, dtype=object))
    values = _finite(as_numbers, column)
    return partial(_shares, as_numbers, np.fmin.reduce(values), np.fmax.reduce(values))


def _quantity(column: "pd.Series[Any]") -> _Encoder | None:
    """How to read a column whose values have an order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return partial(_ranks, column.cat.categories) if column.cat.ordered else None
    kind = infer_dtype(column.dropna())
    if kind in _DATES:
        return _since_1970
    if kind in _DURATIONS:
        return _seconds
    return _numbers if kind in _NUMBERS else None


def _numbers(column: "pd.Series[Any]") -> Floats:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _seconds(column: "pd.Series[Any]") -> Floats:
    return _numbers(pd.to_timedelta(column).dt.total_seconds())


def _since_1970(column: "pd.Series[Any]") -> Floats:
    return _seconds(pd.to_datetime(column, utc=True) - pd.Timestamp("1970", tz="UTC"))


def _level_numbers(levels: "pd.Index[Any]", column: "pd.Series[Any]") -> Floats:
    """A level that was not seen is -1, and so differs from all that were."""
    return np.where(column.isna(), np.nan, levels.get_indexer(pd.Index(column, dtype=object)))


def _ranks(levels: "pd.Index[Any]", column: "pd.Series[Any]") -> Floats:
    ranks = _level_numbers(levels, column)
    if (is_new := ranks < 0).any():
        raise ValueError(f"{column.iloc[is_new.argmax()]!r} is not among its ordered categories")
    return ranks


def _finite(as_numbers: _Encoder, column: "pd.Series[Any]") -> Floats:
    try:
        values = as_numbers(column)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} cannot be read: {error}") from error
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(f"column {column.name!r} is infinite at row {is_infinite.argmax()}")
    return values


def _shares(as_numbers: _Encoder, low: float, high: float, column: "pd.Series[Any]") -> Floats:
    """A new value more than a range beyond an end is no farther from the rest than one at it."""
    offsets, span = _finite(as_numbers, column) / 2 - low / 2, high / 2 - low / 2
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(offsets / span, -1.0, 2.0) if span else np.sign(offsets))
