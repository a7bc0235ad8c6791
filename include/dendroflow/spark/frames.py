"""Reads a DataFrame's feature vectors as the arrays that the numeric core takes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dendroflow.core.rows import Floats, as_rows, distinct_rows
from dendroflow.spark.summary import Rows
from dendroflow.spark.trees import TreeInput


def features_of(frame: DataFrame, name: str) -> Column:
    """A column of vectors or of arrays of numbers, as arrays of doubles."""
    column = frame[name]
    if isinstance(frame.select(column).schema[0].dataType, VectorUDT):
        return F.when(column.isNotNull(), vector_to_array(column))
    return column.cast("array<double>")


def as_matrix(features: pa.Array | pa.ChunkedArray) -> Floats:
    lengths = pc.list_value_length(features)
    if features.null_count or pc.min(lengths) != pc.max(lengths):
        raise ValueError("feature vectors must all be present and of one length")
    values = pc.list_flatten(features).to_numpy(zero_copy_only=False)
    return as_rows(values.reshape(len(features), -1))


def source_of(frame: DataFrame, features: str, weights: str | None, metric: str) -> TreeInput:
    """Checks every row in one job. Loaded whole, the rows are distinct and in canonical order."""
    table = frame.select(
        features_of(frame, features).alias("x"),
        (frame[weights] if weights else F.lit(1)).cast("double").alias("w"),
    )
    rows, columns = _check(table, metric)

    def load() -> Rows:
        whole = table.toArrow()
        return Rows(*distinct_rows(as_matrix(whole["x"]), whole["w"].to_numpy())[:2])

    def as_bytes(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            arrays = {"x": as_matrix(batch["x"]), "w": batch["w"].to_numpy()}
            yield pa.record_batch({name: [array.tobytes()] for name, array in arrays.items()})

    # A row of bytes a batch: an RDD of the rows themselves would pickle every number.
    packed = table.mapInArrow(as_bytes, "x binary, w binary").rdd
    chunks = packed.map(
        lambda row: Rows(np.frombuffer(row.x).reshape(-1, columns), np.frombuffer(row.w))
    )
    return TreeInput(rows, columns, lambda: chunks, load)


def _check(table: DataFrame, metric: str) -> tuple[int, int]:
    low, high = F.array_min("x"), F.array_max("x")
    # array_contains gives null for a null array or element, and Spark ranks NaN above infinity.
    is_finite = ~F.array_contains("x", np.nan) & (low > -np.inf) & (high < np.inf)
    rules = {
        "features that are missing, empty or not finite": is_finite,
        "a weight that is not a positive number": (F.col("w") > 0) & (F.col("w") < np.inf),
    }
    if metric == "cosine":
        rules["all-zero features, which have no cosine distance"] = (low != 0) | (high != 0)
    breaches = (F.count_if(~F.coalesce(rule, F.lit(False))) for rule in rules.values())
    (found,) = table.agg(F.count("*"), F.min(F.size("x")), F.max(F.size("x")), *breaches).collect()
    rows, fewest, most, *counts = found
    if not rows:
        raise ValueError("the DataFrame has no rows")
    for fault, count in zip(rules, counts, strict=True):
        if count:
            raise ValueError(f"{count:,} of {rows:,} rows have {fault}")
    if fewest != most:
        raise ValueError(f"feature vectors must be of one length, but have from {fewest} to {most}")
    return rows, most
