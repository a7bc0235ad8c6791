"""A sample of a stored table that depends on the rows' values, and not on their order.

Rows that do not change stay in the sample, so two nights' samples differ as little as their tables.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from dendroflow.storage.buckets import KEY, Buckets
from dendroflow.storage.parts import Parts

_SIDE = "sample"
_RANKED_AT_ONCE = 2**20


class Ranked(NamedTuple):
    """Some of a table's rows, each with a hash."""

    keys: np.ndarray
    places: np.ndarray


def lowest(groups: Iterable[Ranked], size: int) -> Ranked:
    """The `size` rows with the lowest keys, and of equals the first, by place."""

    def merged(one: Ranked, other: Ranked) -> Ranked:
        keys, places = map(np.concatenate, zip(one, other, strict=True))
        if len(keys) > size:
            near = np.flatnonzero(keys <= np.partition(keys, size - 1)[size - 1])
            kept = near[np.lexsort((places[near], keys[near]))[:size]]
            keys, places = keys[kept], places[kept]
        return Ranked(keys, places)

    keys, places = reduce(merged, groups, Ranked(np.empty(0, np.uint64), np.empty(0, np.int64)))
    order = np.argsort(places, kind="stable")
    return Ranked(keys[order], places[order])


def write_keys(buckets: Buckets, writer: int, groups: Iterable[Ranked]) -> None:
    """Offer these rows to `sampled_places`, each with a hash of its values."""
    keys, places = map(np.concatenate, zip(*groups, strict=True))
    rows = pa.table({KEY: keys, "place": places, "copies": np.ones(len(keys), np.uint32)})
    buckets.write(_SIDE, writer, [_collapsed(rows)])


def sampled_places(table: Parts, buckets: Buckets, rows: int, size: int, seed: int) -> np.ndarray:
    """The ascending places of `size` of the `rows` that were offered.

    Copies of a row are drawn one by one, so that the sample is as dense as the table. The first
    of them stands for each.
    """
    # Chance does not leave fewer than `size` rows below this share of all ranks.
    share = (size + 10 * size**0.5 + 100) / rows
    work = partial(_draw_sample, buckets, size, seed, min(int(share * 2**64), 2**64 - 1))
    return lowest(table.map(work, range(buckets.size)), size).places


def _draw_sample(buckets: Buckets, size: int, seed: int, highest: int, bucket: int) -> Ranked:
    keys, places, copies = map(np.asarray, _collapsed(buckets.read(_SIDE, bucket)).columns)
    ends, salt = np.cumsum(copies, dtype=np.int64), hash_array(np.array([seed]))

    def ranked() -> Iterator[Ranked]:
        for start in range(0, ends[-1] if len(ends) else 0, _RANKED_AT_ONCE):
            at = np.arange(start, min(start + _RANKED_AT_ONCE, ends[-1]))
            own = at if ends[-1] == len(ends) else np.searchsorted(ends, at, "right")
            ranks = hash_array(
                (keys[own] + (at - ends[own] + copies[own]).astype(np.uint64)) ^ salt
            )
            is_low = ranks <= np.uint64(highest)
            yield Ranked(ranks[is_low], places[own[is_low]])

    return lowest(ranked(), size)


def _collapsed(rows: pa.Table) -> pa.Table:
    """One row for each key, so that no bucket grows with the copies of a row."""
    keys = np.sort(rows[KEY].to_numpy())
    if (keys[1:] != keys[:-1]).all():
        return rows
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    _, places, copies = map(np.asarray, rows.take(np.argsort(rows[KEY].to_numpy())).columns)
    merged = keys[starts], np.minimum.reduceat(places, starts), np.add.reduceat(copies, starts)
    return pa.table(list(merged), schema=rows.schema)
