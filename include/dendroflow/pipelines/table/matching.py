"""Joins tonight's labels with a published result's by the rows' IDs, a bucket of IDs at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.core.rows import Ints
from dendroflow.preparation.hashing import hash_ids
from dendroflow.publishing.labelled_rows import LabelledRows, PartLabels, ids_of
from dendroflow.publishing.results import Result
from dendroflow.publishing.stored_tables import Piece, pieces_of
from dendroflow.spark.stored_rows import runner_for
from dendroflow.storage.buckets import KEY, Buckets, temporary_buckets
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, run_pass


def shared_rows(labelled: LabelledRows, result: Result, column: str, sizes: dict[int, int]) -> Ints:
    """The IDs that both have, as (the result's clusters, tonight's leaves).

    `sizes` has the rows of each cluster in the result's `column`. IDs go by their 64-bit hashes.
    """
    table, rows = labelled.table, sum(sizes.values())
    name, shape = read_profile(table.folder).id_column, (len(sizes), len(labelled.sizes))
    with temporary_buckets(table, rows) as buckets:
        pieces = list(enumerate(pieces_of(result)))
        work = partial(_spread_earlier_labels, buckets, column, list(sizes))
        list(run_pass(runner_for(rows, table.folder, result), work, pieces))
        list(table.map_batches(partial(_spread_labels, buckets, name)))
        cells = table.map(partial(_match, buckets, shape), range(buckets.size))
        return sum(cells, np.zeros(shape, np.int64))


def _spread_earlier_labels(
    buckets: Buckets, column: str, ids: list[int], numbered: tuple[int, Piece]
) -> None:
    def keyed(labels: pa.Table) -> pa.Table:
        places = pc.index_in(labels[column], pa.array(ids, labels[column].type))
        return pa.table({KEY: hash_ids(labels["id"]), "cluster": places})

    number, piece = numbered
    buckets.write("then", number, map(keyed, piece.read(["id", column])))


def _spread_labels(buckets: Buckets, id_column: str | None, parts: Sequence[Part]) -> None:
    def keyed(part: Part) -> pa.Table:
        labels = PartLabels.read(part)
        keys = hash_ids(ids_of(part, labels, id_column))
        return pa.table({KEY: keys, "leaf": labels.labelled.leaves})

    buckets.write("now", parts[0].start, map(keyed, parts))


def _match(buckets: Buckets, shape: tuple[int, int], bucket: int) -> Ints:
    then, now = buckets.read("then", bucket), buckets.read("now", bucket)
    clusters = then["cluster"].take(pc.index_in(now[KEY], value_set=then[KEY]))
    clusters, leaves = clusters.fill_null(-1).to_numpy(), now["leaf"].to_numpy()
    cells = (clusters.astype(np.int64) * shape[1] + leaves)[clusters >= 0]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
