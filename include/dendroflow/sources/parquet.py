"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa

from dendroflow.sources.files import File
from dendroflow.sources.row_groups import open_parquet, read_row_groups
from dendroflow.sources.settings import ReadOptions


def parquet_blocks(file: File, _: ReadOptions) -> Iterator[pa.Table]:
    with open_parquet(file) as parquet:
        yield from read_row_groups(parquet, None)
