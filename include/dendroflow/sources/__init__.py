"""Every source of rows: file formats, URI schemes and databases. Each gives Arrow batches.

To add one, write its code in a file and give it a line here. Settings and DAGs import this package,
so an entry's code is named as `module:name`, and loads on first use.
"""

from typing import Literal, NamedTuple


class Format(NamedTuple):
    suffixes: str
    code: str
    """A function of a `File` and `ReadOptions` that yields one Arrow table or more."""
    gives: Literal["typed", "text", "cells"] = "typed"
    """What those tables hold.

    typed: named columns, whose types are kept.
    text: named columns of strings.
    cells: a grid of strings, in which the header has yet to be found.
    """


FORMATS = {
    "text": Format(".csv .tsv .txt", f"{__name__}.text:delimited_file", "cells"),
    "json": Format(".jsonl .ndjson .json", f"{__name__}.text:json_records", "text"),
    "workbook": Format(".xlsx .xlsm .xlsb .xls .ods", f"{__name__}.sheets:sheet_cells", "cells"),
    "parquet": Format(".parquet .pq", f"{__name__}.parquet:parquet_blocks"),
}

TABLE_FORMATS = {
    "delta": f"{__name__}.delta:delta_snapshot",
    "iceberg": f"{__name__}.iceberg:iceberg_snapshot",
}
"""Tables with versions: a function of a path, a version and a filter that gives a `Snapshot`."""

SCHEMES: dict[str, str] = {}
"""The fsspec file system class of each URI scheme that fsspec does not know already."""

DATABASES = {
    "table": "dendroflow.spark.catalog:catalog_blocks",
    "query": f"{__name__}.postgres:query_blocks",
}
"""By a table's key under `source`: a function of its value and a work folder that yields tables.

That of a `table` also takes the filter's condition and `IsNeeded`.
"""
