"""The rows that a night's clusters are fitted on."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats
from dendroflow.preparation.features import Preparer
from dendroflow.preparation.sampling import Ranked, sampled_places, write_keys
from dendroflow.preparation.screening import keyed, points_to_fit
from dendroflow.publishing.labelled_rows import LabelledRows, PartLabels
from dendroflow.storage.arrays import read_columns, write_columns
from dendroflow.storage.buckets import Buckets, temporary_buckets
from dendroflow.storage.folder import Folder
from dendroflow.storage.parts import Part

_FILE = "sample.parquet"


def write_sample(folder: Folder, rows: pa.Table) -> None:
    write_columns(folder, _FILE, rows)


class Sample:
    """The one that `prepare` has drawn: its rows as they were read, and their features."""

    def __init__(self, folder: Folder) -> None:
        self.rows = read_columns(folder, _FILE)
        self.points = points_to_fit(folder, self.rows)


def sample_of_leaf(labelled: LabelledRows, leaf: int, size: int, seed: int) -> Floats:
    table, preparer = labelled.table, Preparer.of_run(labelled.table.folder)
    with temporary_buckets(table) as buckets:
        list(table.map_batches(partial(_hash_leaf, preparer, buckets, leaf)))
        places = sampled_places(table, buckets, int(labelled.sizes[leaf]), size, seed)
    return points_to_fit(table.folder, table.take(places, preparer.columns))


def _hash_leaf(preparer: Preparer, buckets: Buckets, leaf: int, parts: Sequence[Part]) -> None:
    def members(part: Part) -> Ranked:
        labels = PartLabels.read(part)
        own = np.flatnonzero(labels.accepted)[labels.labelled.leaves == leaf]
        return keyed(preparer.prepare_rows(part.read(preparer.columns).take(own), own + part.start))

    write_keys(buckets, parts[0].start, map(members, parts))
