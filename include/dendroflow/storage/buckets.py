"""Brings together the rows of one key from all of a table's parts, through files."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.storage.folder import Folder
from dendroflow.storage.parts import Parts

KEY = "key"
"""A column of evenly spread 64-bit hashes."""
_ROWS_A_BUCKET = 1_000_000
_MOST_BUCKETS = 2**16 - 1


class Buckets(NamedTuple):
    """Each writer leaves one file, with a record batch for each bucket."""

    folder: Folder
    size: int

    def write(self, side: str, writer: int, tables: Iterable[pa.Table]) -> None:
        """Readers get a side's rows in the order of the writers' numbers."""
        table = pa.concat_tables(tables).combine_chunks()
        numbers = ((table[KEY].to_numpy() >> np.uint64(32)) % self.size).astype(np.uint16)
        order = np.argsort(numbers, kind="stable")
        ends = np.cumsum([0, *np.bincount(numbers, minlength=self.size)])
        rows = pa.record_batch([each.combine_chunks() for each in table.columns], table.schema)
        with (
            self.folder.create(f"{side}/{writer:015d}.arrow", is_durable=False) as file,
            pa.ipc.new_file(file, table.schema) as batches,
        ):
            for start, end in pairwise(ends):
                batches.write_batch(rows.take(order[start:end]))

    def read(self, side: str, bucket: int) -> pa.Table:
        batches = []
        for name in self.folder.names(side):
            with self.folder.open(f"{side}/{name}") as file:
                batches.append(pa.ipc.open_file(file).get_batch(bucket))
        return pa.Table.from_batches(batches)


@contextmanager
def temporary_buckets(table: Parts, rows: int = 0) -> Iterator[Buckets]:
    """For a key of each of the table's rows, or of so many if they are more."""
    folder = Folder(table.folder.uri(f"buckets-{uuid.uuid4().hex}"))
    slots = min(table.runner.slots, len(table.parts))
    size = slots * -(-max(table.rows, rows) // (_ROWS_A_BUCKET * slots))
    try:
        yield Buckets(folder, min(size, _MOST_BUCKETS))
    finally:
        folder.remove("")
