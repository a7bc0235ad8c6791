"""A DataFrame of rows and labels, read as the blocks that the index passes take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, NumericType

from dendroflow.core.indexes.agreement import Agreement, table_agreement
from dendroflow.core.indexes.linear import Pass, add_up
from dendroflow.core.indexes.partitions import (
    MAX_CLUSTERS,
    NOISE,
    LabelledRows,
    check_cluster_count,
)
from dendroflow.core.rows import Floats, Ints, unit_rows
from dendroflow.spark.frames import as_matrix, features_of

_BAD_WEIGHT = "a weight is missing, infinite or not positive"
_HEAD_ROWS = 101
_MAX_CELLS = 5_000_000
"""Pairs of a cluster and a true class."""


@dataclass(frozen=True)
class _Reader:
    """Turns Arrow batches into blocks. Every task must move and scale its rows alike."""

    clusters: list[Ints]
    origin: Floats
    scale: float
    metric: str

    def raw(self, batch: pa.RecordBatch | pa.Table) -> LabelledRows:
        weights = batch["weight"].to_numpy(zero_copy_only=False)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError(_BAD_WEIGHT)
        codes = [
            np.searchsorted(known, batch[f"label{at}"].to_numpy())
            for at, known in enumerate(self.clusters)
        ]
        return LabelledRows(_points(batch, len(self.origin)), weights, np.stack(codes))

    def __call__(self, batch: pa.RecordBatch | pa.Table) -> LabelledRows:
        block = self.raw(batch)
        if self.metric != "cosine":
            return block._replace(points=(block.points - self.origin) / self.scale)
        if not block.points.any(axis=1).all():
            raise ValueError("a row is all zeros, so it has no cosine distance")
        return block._replace(points=unit_rows(block.points))


class LabelledFrame:
    def __init__(
        self,
        frame: DataFrame,
        features: str | Sequence[str],
        partitions: list[str],
        metric: str,
        weight: str | None,
        truth: str | None,
    ) -> None:
        self.names, self.metric = partitions, metric
        labels = [_key(name).alias(f"label{at}") for at, name in enumerate(self.names)]
        weights = _weights(weight).alias("weight")
        self._frame = frame.select(*_features(frame, features), *labels, weights)
        head = self._frame.limit(_HEAD_ROWS).toArrow()
        points = _points(head)
        origin = np.quantile(points, 0.5, axis=0, method="lower")
        reach = np.abs(points - origin).max()
        self.scale = 1.0 if metric == "cosine" else 2.0 ** int(np.frexp(reach)[1] - 1)

        cells = _count_labels(frame, self.names, weights, truth)
        self.values = int(cells[0]["rows"].sum()) * len(origin)
        clusters = [np.unique(cell["label"]) for cell in cells]
        self.counts = [len(known) for known in clusters]
        self.agreements = [_agreement(cell) for cell in cells] if truth else []
        self._read = _Reader(clusters, origin, self.scale, metric)

    def blocks(self, work: Pass) -> Iterator[list[Any]]:
        """One Spark job. Each task adds up its batches' results."""
        task = partial(_run_task, work, self._read)
        for row in self._frame.mapInArrow(task, "result binary").collect():
            if isinstance(result := cloudpickle.loads(row.result), ValueError):
                raise result
            yield result

    def collect(self) -> LabelledRows:
        return self._read.raw(self._frame.toArrow())

    def draw(self, strides: list[Floats], seed: int) -> tuple[LabelledRows, Floats]:
        """The rows that any partition's sample takes, and the random key of each.

        A key is a hash of the row, so partitioning changes nothing. Copies would share their
        key, so they are first merged into one heavier row.
        """
        keys = [name for name in self._frame.columns if name != "weight"]
        random_key = F.xxhash64(F.lit(seed), *keys) / 2.0**64 + 0.5
        steps = [
            F.map_from_arrays(F.lit(known), F.lit(stride))[F.col(f"label{at}")]
            for at, (known, stride) in enumerate(zip(self._read.clusters, strides, strict=True))
        ]
        merged = self._frame.groupBy(keys).agg(F.sum("weight").alias("weight"))
        is_drawn = F.col("random_key") * F.array_min(F.array(*steps)) < F.col("weight")
        drawn = merged.withColumn("random_key", random_key).where(is_drawn).toArrow()
        drawn = drawn.take(np.argsort(drawn["random_key"].to_numpy()))
        return self._read(drawn), drawn["random_key"].to_numpy()


def noise_shares(
    frame: DataFrame, partitions: str | Sequence[str], weight: str | None
) -> dict[str, float]:
    """For each column of labels, the share of the weight that is noise. One job."""
    names = list(dict.fromkeys([partitions] if isinstance(partitions, str) else partitions))
    if not names:
        raise ValueError("partitions is empty: name at least one column of labels")
    weights = _weights(weight)
    sums = (F.sum(F.when(_is_noise(frame, name), weights).otherwise(0.0)) for name in names)
    least, total, *noise = frame.agg(
        F.min(F.coalesce(weights, F.lit(0.0))), F.sum(weights), *sums
    ).collect()[0]
    if least is None:
        raise ValueError("the DataFrame has no rows")
    if not (least > 0 and np.isfinite(total)):
        raise ValueError(_BAD_WEIGHT)
    return {name: each / total for name, each in zip(names, noise, strict=True)}


def without_noise(frame: DataFrame, partition: str) -> DataFrame:
    return frame.where(~_is_noise(frame, partition))


def _is_noise(frame: DataFrame, name: str) -> Column:
    is_numeric = isinstance(frame.select(_column(name)).schema[0].dataType, NumericType)
    return _column(name).eqNullSafe(NOISE) if is_numeric else F.lit(False)


def _weights(name: str | None) -> Column:
    return (_column(name) if name else F.lit(1)).cast("double")


def _run_task(
    work: Pass, read: _Reader, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    results = (work(read(batch)) for batch in batches if len(batch))
    result: list[Any] | ValueError
    try:
        if (first := next(results, None)) is None:
            return
        result = add_up(chain([first], results))
    except ValueError as error:  # Raised here, it would be retried and buried in a Java trace.
        result = error
    yield pa.record_batch({"result": [cloudpickle.dumps(result)]})


def _quoted(name: str) -> str:
    """Spark would read a dot in a name as a field of a struct."""
    return "`" + name.replace("`", "``") + "`"


def _column(name: str) -> Column:
    return F.col(_quoted(name))


def _key(name: str) -> Column:
    """Labels of any type, as numbers."""
    return F.when(_column(name).isNotNull(), F.xxhash64(_column(name)))


def _features(frame: DataFrame, features: str | Sequence[str]) -> list[Column]:
    columns = [_column(name) for name in ([features] if isinstance(features, str) else features)]
    fields = frame.select(*columns).schema.fields
    if len(fields) == 1 and isinstance(fields[0].dataType, VectorUDT | ArrayType):
        return [features_of(frame, _quoted(fields[0].name)).alias("x")]
    if not fields:
        raise ValueError("features is empty: name at least one column")
    for field in fields:
        if not isinstance(field.dataType, NumericType):
            raise TypeError(
                f"column {field.name!r} is {field.dataType.simpleString()}: not numeric"
            )
    return [column.cast("double").alias(f"x{at}") for at, column in enumerate(columns)]


def _points(batch: pa.RecordBatch | pa.Table, width: int | None = None) -> Floats:
    if "x" in batch.column_names:
        points = as_matrix(batch["x"])
        if width not in (None, points.shape[1]):
            raise ValueError("feature vectors must all be of one length")
        return points
    columns = (batch[name] for name in batch.column_names if name.startswith("x"))
    points = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    if not (is_finite := np.isfinite(points).all(axis=0)).all():
        raise ValueError(f"feature {is_finite.argmin()} has a missing or infinite value")
    return np.asarray(points)


def _count_labels(
    frame: DataFrame, names: list[str], weight: Column, truth: str | None
) -> list[pd.DataFrame]:
    """For each partition, the weight in each pair of a cluster and a true class. One job."""
    stacked = frame.select(
        F.posexplode(F.array(*map(_key, names))).alias("partition", "label"),
        (_key(truth) if truth else F.lit(0)).alias("truth"),
        weight,
    )
    own = F.sum(F.col("weight") * F.least("weight", F.lit(1.0))).alias("own_pairs")
    counted = stacked.groupBy("partition", "label", "truth").agg(
        F.count("*").alias("rows"), F.sum("weight").alias("weight"), own
    )
    limit = _MAX_CELLS if truth else (MAX_CLUSTERS + 1) * len(names)
    table = counted.limit(limit).toArrow()
    if table["truth"].null_count:
        raise ValueError(f"truth {truth!r} has a row with no label")
    for at in table.filter(table["label"].is_null())["partition"].to_pylist():
        raise ValueError(f"partition {names[at]!r} has a row with no label")
    cells = dict(list(table.to_pandas().groupby("partition")))
    for at, cell in cells.items():
        check_cluster_count(names[at], cell["label"].nunique())
    if len(table) == limit:
        raise ValueError(f"truth {truth!r} has too many classes to compare with")
    return [cells[at] for at in range(len(names))]


def _agreement(cells: pd.DataFrame) -> Agreement:
    found, true = (pd.factorize(cells[name])[0] for name in ("label", "truth"))
    return table_agreement(found, true, cells["weight"].to_numpy(), cells["own_pairs"].sum())
