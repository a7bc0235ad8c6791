"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.sources.blocks import block_rows
from dendroflow.sources.files import File
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.unpacking import decoding


def parquet_blocks(file: File, _: ReadOptions) -> Iterator[pa.Table]:
    with file.open() as stream, decoding():
        parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        yield parquet.schema_arrow.empty_table()
        for batch in parquet.iter_batches(block_rows(len(parquet.schema)), use_threads=False):
            yield pa.Table.from_batches([batch])
