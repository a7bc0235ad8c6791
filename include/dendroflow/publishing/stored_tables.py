"""Reads a result's labels in pieces that tasks can take, or as the bytes of one Parquet file."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.publishing.results import LABELS, Result
from dendroflow.storage.arrays import parquet_writer, read_groups

_PIECE_ROWS = 1_000_000
_CHUNK_BYTES = 2**20


class Piece(NamedTuple):
    result: Result
    file: str
    groups: list[int] | None = None
    """Some row groups of a file that has been checked. None: all of one that has not."""

    def read(self, columns: list[str]) -> Iterator[pa.Table]:
        if self.groups is None:
            self.result.check_file(self.file)
        with self.result.reading(self.file):
            yield from read_groups(self.result, self.file, columns, self.groups)


def pieces_of(result: Result) -> list[Piece]:
    """In the labels' order."""
    if (files := result.files_of(LABELS)) != [LABELS]:
        return [Piece(result, file) for file in files]
    result.check_file(LABELS)
    with result.reading(LABELS), result.open(LABELS) as file:
        footer = pq.read_metadata(file)
    groups = list(range(footer.num_row_groups))
    step = max(_PIECE_ROWS * len(groups) // footer.num_rows, 1)
    return [Piece(result, LABELS, groups[at : at + step]) for at in groups[::step]]


def bytes_of(result: Result, name: str) -> Iterator[bytes]:
    """One file, even where it is stored in parts."""
    if (files := result.files_of(name)) == [name]:
        with result.open(name) as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        return
    sink, schema = _Sink(), next(read_groups(result, files[0])).schema
    with parquet_writer(sink, schema, [each for each in schema.names if each != "id"]) as writer:
        for group in (group for file in files for group in read_groups(result, file)):
            writer.write_table(group)
            yield sink.drained()
    yield sink.drained()


class _Sink(io.BytesIO):
    def drained(self) -> bytes:
        """Arrow counts the bytes that it has written itself."""
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content
