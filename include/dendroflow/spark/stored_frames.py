"""A stored data set and its partitions as one DataFrame, which tasks read for themselves."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from dendroflow.spark.session import get_spark
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_columns, read_partitions
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder


def partitioned_frame(
    folder: RunFolder, dataset: DataSet, algorithms: list[str]
) -> tuple[DataFrame, list[str]]:
    """The frame, and the names of its label columns, by algorithm and then by k."""
    spark, parts = get_spark(), parts_of(folder, dataset)

    def labels() -> dict[str, np.ndarray]:
        return {
            f"{algorithm}_{k}": values
            for algorithm in algorithms
            for k, values in read_partitions(folder, algorithm, dataset).items()
        }

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        columns = labels()
        for number in (number for batch in batches for number in batch["id"].to_pylist()):
            table = read_columns(folder, parts[number], dataset.columns)
            rows = slice(number * BLOCK_ROWS, number * BLOCK_ROWS + len(table))
            for name, values in columns.items():
                table = table.append_column(name, pa.array(values[rows]))
            yield from table.to_batches()

    names = list(labels())
    schema = [f"{name} double" for name in dataset.columns] + [f"{name} int" for name in names]
    tasks = min(len(parts), spark.sparkContext.defaultParallelism)
    return spark.range(len(parts), numPartitions=tasks).mapInArrow(read, ", ".join(schema)), names
