"""The rows of a table or view in Spark's catalog."""

import operator
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.types import StructType

from dendroflow.errors import InputError
from dendroflow.sources.blocks import block_rows, plain, regrouped
from dendroflow.sources.filters import ColumnTest, Condition
from dendroflow.sources.scans import IsNeeded
from dendroflow.spark.session import get_spark
from dendroflow.storage.arrays import read_columns, write_columns
from dendroflow.storage.folder import Folder

_EXPORT = "export"
_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "AND": operator.and_,
    "OR": operator.or_,
}


def catalog_blocks(
    name: str, folder: Folder, condition: Condition | None = None, is_needed: IsNeeded | None = None
) -> Iterator[pa.Table]:
    """Tasks write their rows to the folder, so that the driver holds a block at a time."""
    spark = get_spark()
    try:
        # Asked first, since `table` would go on to read csv.name as a file.
        if not spark.catalog.tableExists(name):
            raise InputError(_absence(spark))
        frame = spark.table(name)
        if condition:
            frame = frame.filter(_column(condition, frame))
        if is_needed:
            frame = _needed(frame, is_needed)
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


def _column(condition: Condition, frame: DataFrame) -> Column:
    """Spark prunes partitions by it. Values go as literals, never as SQL."""
    if not isinstance(condition, ColumnTest):
        parts = [_column(part, frame) for part in condition.parts]
        return reduce(_OPERATORS[condition.operator], parts)
    is_whole_name = condition.column.casefold() in map(str.casefold, frame.columns)
    steps = [condition.column] if is_whole_name else condition.column.split(".")
    column, value = frame[".".join(map(_quoted, steps))], condition.value
    if value is None:
        return column.isNull() if condition.operator == "IS NULL" else column.isNotNull()
    # Against a decimal, Spark would cast a column of whole numbers, and prune nothing.
    is_whole = isinstance(value, Decimal) and value == int(value) and abs(value) < 2**63
    return _OPERATORS[condition.operator](column, functions.lit(int(value) if is_whole else value))


def _needed(frame: DataFrame, is_needed: IsNeeded) -> DataFrame:
    """Nulls in place of the others. A record stays, since its fields become columns only later."""
    records = {each.name for each in frame.schema if isinstance(each.dataType, StructType)}
    unneeded = [name for name in frame.columns if not is_needed(name) and name not in records]
    return frame.withColumns(dict.fromkeys(unneeded, functions.lit(None)))


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _absence(spark: SparkSession) -> str:
    if spark.conf.get("spark.sql.catalogImplementation") == "hive":
        return "it is not in Spark's catalog"
    return "it is not in Spark's catalog, which has no metastore. Is hive-site.xml missing?"
