"""Finds the column that names the rows, and counts the IDs that repeat."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.preparation.apply import lacks_id
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.hashing import hash_ids
from dendroflow.preparation.roles import is_named_id, is_nearly_unique, judge
from dendroflow.sources.dialects import ROW_NAMES
from dendroflow.sources.numbers import as_text
from dendroflow.storage.buckets import KEY, Buckets, temporary_buckets
from dendroflow.storage.parts import Part, Parts

# A counter under such a name numbers the file's lines, and means another row tomorrow.
_LINE_NUMBER = re.compile(r"(?i)column_\d+|unnamed: \d+|_*index.*|row.?(n[a-z]*)?|line|#")
# A column named like an ID stays one with this share of faults, so that the gates report them.
_MOST_FAULTS = 0.1
_EXAMPLES = 5


class Ids(NamedTuple):
    column: str | None = None
    given: int = 0
    """How many rows have one."""
    duplicates: int = 0
    examples: tuple[str, ...] = ()


def find_ids(table: Parts, columns: list[ColumnProfile]) -> Ids:
    """The first column that is named like an ID, or else holds a different code in every row."""
    named = [each for each in columns if is_named_id(each.name) and _could_name_rows(each)]
    counted, rows = [count_ids(table, column.name) for column in named], table.rows
    best = min(counted, key=lambda ids: ids.duplicates, default=None)
    if best and best.duplicates <= _MOST_FAULTS * rows:
        return best
    for column in columns:
        if _numbers_lines(column, rows) or judge(column)[0] not in ("identifier", "counter"):
            continue
        is_unique = len(column.text.unique()) == len(column.cells)
        if is_unique and not (ids := count_ids(table, column.name)).duplicates:
            return ids
    return Ids()


def count_ids(table: Parts, name: str) -> Ids:
    """Exact. The IDs themselves are compared only if some of their hashes are equal."""
    with temporary_buckets(table) as buckets:
        every = range(buckets.size)
        given = sum(table.map_batches(partial(_hash_ids, buckets, name)))
        if not sum(table.map(partial(_count_equal_hashes, buckets), every)):
            return Ids(name, given)
        list(table.map_batches(partial(_spread_ids, buckets, name)))
        found = list(table.map(partial(_count_equal_ids, buckets), every))
    examples = sorted(example for _, own in found for example in own)[:_EXAMPLES]
    return Ids(name, given, sum(count for count, _ in found), tuple(id_ for _, id_ in examples))


def _hash_ids(buckets: Buckets, name: str, parts: Sequence[Part]) -> int:
    columns = (part.read([name])[0] for part in parts)
    keys = np.concatenate([hash_ids(ids)[~lacks_id(ids)] for ids in columns])
    buckets.write("hashes", parts[0].start, [pa.table({KEY: keys})])
    return len(keys)


def _count_equal_hashes(buckets: Buckets, bucket: int) -> int:
    keys = np.sort(buckets.read("hashes", bucket)[KEY].to_numpy())
    return int((keys[1:] == keys[:-1]).sum())


def _spread_ids(buckets: Buckets, name: str, parts: Sequence[Part]) -> None:
    def counted(part: Part) -> pa.Table:
        ids, places = part.read([name])[0], part.places
        rows = pa.table({"id": as_text(ids), "place": places, "rows": np.ones(part.rows, int)})
        rows = _by_id(rows.filter(~lacks_id(ids)))
        return rows.append_column(KEY, [hash_ids(rows["id"])])

    buckets.write("ids", parts[0].start, map(counted, parts))


def _count_equal_ids(buckets: Buckets, bucket: int) -> tuple[int, list[tuple[int, str]]]:
    """The surplus rows, and the first IDs that repeat, with their places."""
    ids = _by_id(buckets.read("ids", bucket))
    surplus = ids["rows"].to_numpy() - 1
    first = ids.filter(surplus > 0).sort_by("place")[:_EXAMPLES].to_pylist()
    return int(surplus.sum()), [(each["place"], each["id"]) for each in first]


def _by_id(rows: pa.Table) -> pa.Table:
    merged = rows.group_by("id", use_threads=False).aggregate([("place", "min"), ("rows", "sum")])
    return merged.rename_columns({"place_min": "place", "rows_sum": "rows"})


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
        and judge(column)[0] not in ("nested", "number", "vector")
        and is_nearly_unique(column)
    )
