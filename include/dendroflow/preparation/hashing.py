"""Hashes of rows: for a sample that does not depend on their order, and to find repeated IDs.

There are two functions, and neither can give way. Published results store `hash_rows` of IDs and
of whole inputs, and `hash_features` picks the rows that each night's clusters are fitted on.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from dendroflow.sources.numbers import as_text
from dendroflow.sources.vectors import is_list

# By process, and not by thread: a fork would close the other threads' connections, and crash.
_idle_databases: dict[int, list[duckdb.DuckDBPyConnection]] = {}


def hash_rows(blocks: Iterable[pa.Table]) -> np.ndarray:
    """Of raw rows of any type, exactly, whatever the order of their columns."""
    with _database() as database:
        hashes = (
            database.from_arrow(_hashable(block)).project("hash(*COLUMNS(*))") for block in blocks
        )
        return np.concatenate([each.to_arrow_table()[0].to_numpy() for each in hashes])


def hash_ids(ids: pa.ChunkedArray) -> np.ndarray:
    """Of their text, so that 7 and "7" are one ID."""
    return hash_rows([pa.table({"id": as_text(ids)})])


def hash_features(table: pa.Table) -> np.ndarray:
    """Of prepared rows. Single precision hides the last bits, which may depend on a sum's order."""
    keys = np.zeros(len(table), np.uint64)
    factors = hash_array(np.arange(1, 1 + table.num_columns)) | np.uint64(1)
    for column, factor in zip(table.columns, factors, strict=True):
        keys += (column.to_numpy().astype(np.float32) + np.float32(0)).view(np.uint32) * factor
    return np.asarray(hash_array(keys))


def hash_sums(hashes: np.ndarray) -> np.ndarray:
    """Two numbers that stand for these rows in any order. Those of a table's parts add up."""
    mixed = hash_array(hashes)
    return np.array([mixed.sum(), hash_array(mixed).sum()], np.uint64)


def content_hash(names: list[str], sums: np.ndarray) -> str:
    """A digest of a table's column names and `hash_sums`, whatever the order of the columns."""
    return hashlib.sha256("\0".join(sorted(names)).encode() + sums.tobytes()).hexdigest()


def repeated(hashes: np.ndarray) -> np.ndarray:
    """The places of all rows whose hash another row has too."""
    ordered = np.sort(hashes)
    return np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    """Connections are kept, since connecting takes longer than hashing a part."""
    idle = _idle_databases.setdefault(os.getpid(), [])
    try:
        database = idle.pop()
    except IndexError:
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    yield database
    idle.append(database)


def _hashable(block: pa.Table) -> pa.Table:
    """The columns by name, in types that DuckDB reads."""
    columns = [block[name] for name in sorted(block.column_names)]
    columns = [each if _is_native(each.type) else as_text(each) for each in columns]
    return pa.table(columns, names=[f"c{place}" for place in range(len(columns))])


def _is_native(kind: pa.DataType) -> bool:
    kind = kind.value_type if is_list(kind) else kind  # As text, vectors take minutes.
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())
