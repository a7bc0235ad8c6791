"""A sample of a stored table that depends on the rows' values, and not on their order.

Rows that do not change stay in the sample, so two nights' samples differ as little as their tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.preparation.features import with_copies_redrawn
from dendroflow.preparation.hashing import hash_features
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_columns, read_points
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet

_Stored = tuple[Folder, DataSet]


class Sample(NamedTuple):
    picks: Ints
    """Which of the data set's rows, ascending."""
    points: Floats


def draw_sample(
    folder: Folder,
    dataset: DataSet,
    size: int,
    seed: int,
    runner: Runner,
    among: np.ndarray | None = None,
) -> Sample:
    """`among` says of each row whether it may be drawn."""
    picks, points = _stored_sample(folder, dataset, size, seed, runner, among)
    return Sample(picks, with_copies_redrawn(folder, dataset, picks, points))


def _stored_sample(
    folder: Folder, dataset: DataSet, size: int, seed: int, runner: Runner, among: np.ndarray | None
) -> Sample:
    if dataset.rows <= size and among is None:
        return Sample(np.arange(dataset.rows), read_points(folder, dataset))
    parts = parts_of(folder, dataset)
    keys = np.concatenate(list(runner.map(_keys, (folder, dataset), parts)))
    order = np.argsort(keys)
    order = order if among is None else order[among[order]]
    keys = keys[order]
    # Copies of a row are drawn one by one, so that the sample is as dense as the table.
    keys += (np.arange(len(keys)) - np.searchsorted(keys, keys)).astype(np.uint64)
    ranks = hash_array(keys ^ hash_array(np.array([seed])))
    picks = np.sort(order[np.argpartition(ranks, min(size, len(ranks) - 1))[:size]])
    within = np.split(
        picks % BLOCK_ROWS, np.searchsorted(picks // BLOCK_ROWS, range(1, len(parts)))
    )
    wanted = [each for each in zip(parts, within, strict=True) if len(each[1])]
    return Sample(picks, np.concatenate(list(runner.map(_take, (folder, dataset), wanted))))


def _keys(stored: _Stored, part: str) -> NDArray[np.uint64]:
    return hash_features(read_columns(stored[0], part, stored[1].columns))


def _take(stored: _Stored, wanted: tuple[str, Ints]) -> Floats:
    table = read_columns(stored[0], wanted[0], stored[1].columns)
    return np.column_stack(table.take(wanted[1]).columns)
