"""A table that is in memory already: pandas, Polars, Arrow, or a NumPy matrix."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources.blocks import plain
from dendroflow.sources.header import check_names
from dendroflow.storage.arrays import column_names

_INDEX = "index"


def as_table(frame: Any) -> pa.Table:
    """With plain types. A pandas index comes first, unless it is unnamed and of whole numbers."""
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        frame = pd.DataFrame(frame, columns=column_names(frame.shape[1]))
    if isinstance(frame, pd.DataFrame):
        table = _from_pandas(frame)
    elif isinstance(frame, dict) or hasattr(frame, "__arrow_c_stream__"):
        try:
            table = pa.table(frame)
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"This {type(frame).__name__} is no table: {error}") from None
    else:
        raise InputError(f"Give a pandas, Polars or Arrow table, not a {type(frame).__name__}")
    check_names((table := plain(table)).column_names)
    return table


def index_id(frame: Any) -> str | None:
    """The column that a pandas index becomes, if it names each row."""
    if not isinstance(frame, pd.DataFrame) or frame.index.nlevels > 1 or not frame.index.is_unique:
        return None
    return next(iter(_index_columns(frame)), None)


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    columns = [*_index_columns(frame).items()]
    columns += [(_name(name), cells) for name, cells in frame.items()]
    return pa.table([_array(cells) for _, cells in columns], names=[name for name, _ in columns])


def _index_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    taken, columns = set(map(_name, frame.columns)), {}
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name = _INDEX if level.name is None else _name(level.name)
        if name not in taken and not (level.name is None and level.dtype.kind in "iu"):
            columns[name] = pd.Series(level)
    return columns


def _name(label: Any) -> str:
    """A grouped aggregation names its columns by tuples."""
    return ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    try:
        if not isinstance(cells.dtype, pd.PeriodDtype):  # Arrow would count periods as numbers.
            return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        pass
    # Such as numbers among words, which are then read as a file's would be.
    return pa.array(np.array([*map(str, cells)], object), pa.string(), mask=cells.isna().to_numpy())
