"""Labels a Spark DataFrame with a published model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StringType, StructType

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import number_formats_in
from dendroflow.publishing import current
from dendroflow.publishing.results import Result
from dendroflow.sources.blocks import plain

if TYPE_CHECKING:
    from dendroflow.publishing.model.table_model import TableModel

_FORMAT_ROWS = 10_000


def assign_frame(frame: DataFrame, table: str | Result) -> DataFrame:
    """The frame with the columns of `model.assign` added, by a table's current model or a result's.

    It is lazy, and keeps the model of this call whatever is published later.

    Example:
        >>> frame = spark.createDataFrame([(12.0, 0.0, 6.0), (None, None, None)], ["x", "y", "z"])
        >>> [row.cluster for row in assign_frame(frame, "customers").collect()]
        [1, None]
    """
    model = (current(table) if isinstance(table, str) else table).model
    used, paths = model.metadata.plan.used, dict(_paths(frame.schema))
    if absent := [name for name in used if name not in paths]:
        raise InputError(f"The frame has no column {absent[0]!r}, which the model uses")
    inputs = frame.select([F.col(paths[name]).alias(name) for name in used])
    # Each batch on its own might take the comma in 1,234 another way.
    has_text = any(isinstance(each.dataType, StringType) for each in inputs.schema)
    sample = plain(inputs.limit(_FORMAT_ROWS if has_text else 0).toArrow())
    model = model.reading(number_formats_in(sample, model.metadata.plan))
    added = from_arrow_schema(model.assign(sample[:0]).schema)
    if taken := {*added.names} & {name.lower() for name in frame.columns}:
        raise InputError(f"The frame has a column {min(taken)!r} already: rename or drop it")
    return _labelled(frame, model, added)


def _labelled(frame: DataFrame, model: "TableModel", added: StructType) -> DataFrame:
    names = frame.columns
    # `mapInArrow` would take the dot in a column's name for a path.
    numbered = frame.toDF(*(f"_{place}" for place in range(len(names))))

    def label(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            labels = model.assign_as_read(plain(pa.table(batch.columns, names=names)))
            all_names = [*batch.schema.names, *labels.column_names]
            yield from pa.table([*batch.columns, *labels.columns], names=all_names).to_batches()

    labelled = numbered.mapInArrow(label, StructType([*numbered.schema, *added]))
    return labelled.toDF(*names, *added.names)


def _paths(schema: StructType) -> Iterator[tuple[str, str]]:
    """Each column's name in a plan, and in Spark. A record's fields are named `outer.inner`."""
    for field in schema:
        quoted = "`" + field.name.replace("`", "``") + "`"
        if isinstance(field.dataType, StructType):
            for name, path in _paths(field.dataType):
                yield f"{field.name}.{name}", f"{quoted}.{path}"
        else:
            yield field.name, quoted
