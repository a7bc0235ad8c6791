"""Finds the column that names the rows, and counts the IDs that repeat."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dendroflow.preparation.apply import lacks_id
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.hashing import hash_rows, repeated
from dendroflow.preparation.roles import is_named_id, is_nearly_unique, judge
from dendroflow.sources.dialects import ROW_NAMES
from dendroflow.sources.numbers import as_text
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_rows, take_rows

# A counter under such a name numbers the file's lines, and means another row tomorrow.
_LINE_NUMBER = re.compile(r"(?i)column_\d+|unnamed: \d+|_*index.*|row.?(n[a-z]*)?|line|#")
# A column named like an ID stays one with this share of faults, so that the gates report them.
_MOST_FAULTS = 0.1
_EXAMPLES = 5


class Ids(NamedTuple):
    column: str | None = None
    duplicates: int = 0
    examples: tuple[str, ...] = ()


def find_ids(folder: Folder, columns: list[ColumnProfile], rows: int) -> Ids:
    """The first column that is named like an ID, or else holds a different code in every row."""
    named = [each for each in columns if is_named_id(each.name) and _could_name_rows(each)]
    counted = [count_ids(folder, column.name) for column in named]
    best = min(counted, key=lambda ids: ids.duplicates, default=None)
    if best and best.duplicates <= _MOST_FAULTS * rows:
        return best
    for column in columns:
        if _numbers_lines(column, rows) or judge(column)[0] not in ("identifier", "counter"):
            continue
        is_unique = len(column.text.unique()) == len(column.cells)
        if is_unique and not (ids := count_ids(folder, column.name)).duplicates:
            return ids
    return Ids()


def count_ids(folder: Folder, name: str) -> Ids:
    """Exact, with eight bytes a row in memory for all but the IDs that repeat."""
    suspects = repeated(hash_rows(read_rows(folder, [name])))
    if not len(suspects):
        return Ids(name)
    ids = take_rows(folder, suspects, [name])[name]
    values, counts = pc.value_counts(as_text(ids.filter(~lacks_id(ids)))).flatten()
    surplus = np.asarray(counts) - 1
    return Ids(name, int(surplus.sum()), tuple(values.filter(surplus > 0)[:_EXAMPLES].to_pylist()))


def _numbers_lines(column: ColumnProfile, rows: int) -> bool:
    if column.kind != "number":
        return False
    if column.name == ROW_NAMES:  # Unless they were set, R's row names count from 1.
        is_in_order = (np.diff(column.parsed.values) > 0).all()
        return bool(is_in_order and column.values[0] >= 1 and column.values[-1] <= rows)
    return bool(_LINE_NUMBER.fullmatch(column.name))


def _could_name_rows(column: ColumnProfile) -> bool:
    is_filled = lacks_id(column.cells).mean() <= _MOST_FAULTS
    return (
        bool(is_filled)
        and judge(column)[0] not in ("nested", "number")
        and is_nearly_unique(column)
    )
