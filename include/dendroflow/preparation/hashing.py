"""Hashes of rows: for a sample that does not depend on their order, and to find repeated IDs.

There are two functions, and neither can give way. Published results store `hash_rows` of IDs and
of whole inputs, and `hash_features` picks the rows that each night's clusters are fitted on.
"""

import hashlib
from collections.abc import Iterable

import duckdb
import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from dendroflow.sources.numbers import as_text


def hash_rows(blocks: Iterable[pa.Table]) -> np.ndarray:
    """Of raw rows of any type, exactly, whatever the order of their columns."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        hashes = (
            database.from_arrow(_hashable(block)).project("hash(*COLUMNS(*))") for block in blocks
        )
        return np.concatenate([each.to_arrow_table()[0].to_numpy() for each in hashes])


def hash_features(table: pa.Table) -> np.ndarray:
    """Of prepared rows. Single precision hides the last bits, which may depend on a sum's order."""
    keys = np.zeros(len(table), np.uint64)
    factors = hash_array(np.arange(1, 1 + table.num_columns)) | np.uint64(1)
    for column, factor in zip(table.columns, factors, strict=True):
        keys += (column.to_numpy().astype(np.float32) + np.float32(0)).view(np.uint32) * factor
    return np.asarray(hash_array(keys))


def content_hash(names: list[str], hashes: np.ndarray) -> str:
    """A digest of a table's column names and row hashes, whatever the order of either."""
    digest = hashlib.sha256("\0".join(sorted(names)).encode())
    digest.update(np.sort(hashes).data)
    return digest.hexdigest()


def even_sample(hashes: np.ndarray, size: int) -> np.ndarray:
    """Ascending places of rows spread evenly over the hashes, so that copies keep their share."""
    return np.sort(np.argsort(hashes)[np.linspace(0, len(hashes) - 1, size).astype(np.int64)])


def repeated(hashes: np.ndarray) -> np.ndarray:
    """The places of all rows whose hash another row has too."""
    ordered = np.sort(hashes)
    return np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))


def _hashable(block: pa.Table) -> pa.Table:
    """The columns by name, in types that DuckDB reads."""
    columns = [block[name] for name in sorted(block.column_names)]
    columns = [each if _is_native(each.type) else as_text(each) for each in columns]
    return pa.table(columns, names=[f"c{place}" for place in range(len(columns))])


def _is_native(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())
