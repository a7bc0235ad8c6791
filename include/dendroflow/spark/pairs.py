"""The tree of a Spark table of (i, j, distance)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dendroflow.core.precomputed import check_precomputed_rows
from dendroflow.core.rows import Floats
from dendroflow.core.trees import linkage


class PairTree(NamedTuple):
    ids: list[Any]
    """Ascending. Leaf n of the matrix is ids[n]."""
    matrix: Floats


def linkage_of_pairs(pairs: DataFrame, method: str = "average", **options: Any) -> PairTree:
    """The tree of a table whose three columns are two IDs and their distance.

    Every pair must be there, in either direction or in both. `options` go to `linkage`.

    Example:
        >>> pairs = spark.createDataFrame([("a", "b", 1), ("a", "c", 5), ("b", "c", 4)])
        >>> ids, tree = linkage_of_pairs(pairs)
        >>> ids, tree[:, 2].tolist()
        (['a', 'b', 'c'], [1.0, 4.5])
    """
    if len(pairs.columns) != 3:
        raise ValueError(f"give the columns (i, j, distance), not {pairs.columns}")
    table = pairs.toDF("i", "j", "d").select("i", "j", F.col("d").try_cast("double").alias("d"))
    is_sound = F.col("i").isNotNull() & F.col("j").isNotNull() & (table.d >= 0) & (table.d < np.inf)
    is_sound &= (table.i != table.j) | (table.d == 0)
    if bad := table.where(~F.coalesce(is_sound, F.lit(False))).first():
        raise ValueError(
            f"the pair {tuple(bad)} needs two IDs and a finite distance that is not negative, "
            "and is 0 from an ID to itself"
        )
    names = table.select(F.explode(F.array("i", "j")).alias("id")).distinct().cache()
    try:
        check_precomputed_rows(names.count())
        ids = names.toArrow().sort_by("id")["id"].combine_chunks()
    finally:
        names.unpersist()
    if len(ids) < 2:
        raise ValueError("the table holds no pair of different IDs")
    condensed = _condense(table.where(table.i != table.j), ids)
    return PairTree(ids.to_pylist(), linkage(condensed, method, "precomputed", **options))


def _condense(table: DataFrame, ids: pa.Array) -> Floats:
    count = len(ids)
    row_starts = np.arange(count) * (2 * count - np.arange(count) - 1) // 2

    def as_bytes(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            i, j = (pc.index_in(batch[side].cast(ids.type), ids).to_numpy() for side in "ij")
            places = row_starts[np.minimum(i, j)] + np.abs(i - j) - 1
            yield pa.record_batch(
                {"at": [places.tobytes()], "d": [batch["d"].to_numpy().tobytes()]}
            )

    def pair_at(place: int) -> str:
        row = int(np.searchsorted(row_starts, place, side="right")) - 1
        return f"{ids[row]} and {ids[row + 1 + int(place - row_starts[row])]}"

    condensed = np.full(count * (count - 1) // 2, np.nan)
    # A partition at a time, so that the driver holds little but the vector.
    for chunk in table.mapInArrow(as_bytes, "at binary, d binary").toLocalIterator(True):
        places, distances = np.frombuffer(chunk.at, np.int64), np.frombuffer(chunk.d)
        before, condensed[places] = condensed[places], distances
        differs = (condensed[places] != distances) | (before < distances) | (before > distances)
        if differs.any():
            raise ValueError(f"{pair_at(places[differs.argmax()])} have two different distances")
    if np.isnan(condensed[gap := int(condensed.argmax())]):
        raise ValueError(f"the table has no distance between {pair_at(gap)}")
    return condensed
