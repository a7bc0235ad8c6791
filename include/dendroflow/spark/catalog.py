"""The rows of a table or view in Spark's catalog."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from dendroflow.errors import InputError
from dendroflow.sources.blocks import block_rows, plain, regrouped
from dendroflow.spark.session import get_spark
from dendroflow.storage.arrays import read_columns, write_columns
from dendroflow.storage.folder import Folder

_EXPORT = "export"


def catalog_blocks(name: str, folder: Folder) -> Iterator[pa.Table]:
    """Tasks write their rows to the folder, so that the driver holds a block at a time."""
    spark = get_spark()
    try:
        # Asked first, since `table` would go on to read csv.name as a file.
        if not spark.catalog.tableExists(name):
            raise InputError(_absence(spark))
        frame = spark.table(name)
        rows = block_rows(len(frame.columns))
    except (AnalysisException, InputError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The table {name} cannot be read: {reason}") from None
    names = frame.columns

    def export(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        assert task is not None
        tables = (pa.Table.from_batches([batch]).rename_columns(names) for batch in batches)
        for number, block in enumerate(regrouped(map(plain, tables), rows)):
            part = f"{_EXPORT}/{task.partitionId():08d}-{number:08d}.parquet"
            write_columns(folder, part, block)
            yield pa.record_batch({"part": [part]})

    # mapInArrow would take a dot in a column's name for a field's.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(names))))
    for written in sorted(numbered.mapInArrow(export, "part string").collect()):
        yield read_columns(folder, written.part)
    folder.remove(_EXPORT)


def _absence(spark: SparkSession) -> str:
    if spark.conf.get("spark.sql.catalogImplementation") == "hive":
        return "it is not in Spark's catalog"
    return "it is not in Spark's catalog, which has no metastore. Is hive-site.xml missing?"
