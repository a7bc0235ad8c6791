"""The rows that the gates compare from night to night."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dendroflow.preparation.apply import lacks_id
from dendroflow.preparation.hashing import hash_ids
from dendroflow.preparation.sampling import Ranked, lowest
from dendroflow.publishing.model.reference import RowSample
from dendroflow.sources.numbers import parse_numbers
from dendroflow.storage.inputs import InputProfile
from dendroflow.storage.parts import Part, Parts

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 5000, 300, 500_000


def sample_rows(table: Parts, profile: InputProfile) -> RowSample:
    """The input's rows whose IDs hash lowest, so that two nights draw the same ones."""
    count, name = profile.rows - profile.ends_in_totals, profile.id_column
    size = min(max(_MOST_CELLS // len(profile.columns), _LEAST_ROWS), _MOST_ROWS, count)
    if not name:
        places = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
        return RowSample(table.take(places), np.empty(0, np.uint64))
    keys, places = lowest(table.map_batches(partial(_sample_ids, name, count, size)), size)
    rows = table.take(places)
    has_id = ~lacks_id(rows[name])
    offsets = (parse_numbers(rows[name]).values - places)[has_id]
    return RowSample(rows.filter(has_id), keys[has_id], bool((np.diff(offsets) == 0).all()))


def _sample_ids(name: str, count: int, size: int, parts: Sequence[Part]) -> Ranked:
    def ranked(part: Part) -> Ranked:
        own = slice(count - part.start)
        return Ranked(hash_ids(part.read([name])[0])[own], part.places[own])

    return lowest(map(ranked, parts), size)
