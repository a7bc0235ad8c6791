"""A run's tables, trees and partitions, as Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet

BLOCK_ROWS = 65_536
"""In each part of a stored table but the last."""
LABEL = "label"
NOISE = -1
_FORMAT = {"dendroflow.format": "1"}
_TREE_COLUMNS = ("left", "right", "height", "size")

Columns: TypeAlias = Mapping[str, Any] | pd.DataFrame | pa.Table


def parquet_writer(
    file: IO[bytes], schema: pa.Schema, use_dictionary: bool | list[str]
) -> pq.ParquetWriter:
    return pq.ParquetWriter(file, schema.with_metadata(_FORMAT), use_dictionary=use_dictionary)


def write_tables(
    folder: Folder, name: str, tables: Iterable[pa.Table], use_dictionary: bool | list[str] = False
) -> None:
    """Write tables of one schema as one Parquet file, marked with the format's version."""
    first = next(rest := iter(tables))
    with folder.create(name) as file, parquet_writer(file, first.schema, use_dictionary) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def write_columns(folder: Folder, name: str, columns: Columns) -> None:
    if isinstance(columns, pa.Table):
        columns = dict(zip(columns.column_names, columns.columns, strict=True))
    write_tables(folder, name, [pa.table(dict(columns.items()))])


def count_rows(folder: Folder, name: str) -> int:
    with folder.open(name) as file:
        return pq.read_metadata(file).num_rows


def read_columns(folder: Folder, name: str, columns: list[str] | None = None) -> pa.Table:
    with folder.open(name) as file:
        return pq.ParquetFile(file, pre_buffer=not folder.is_local).read(columns, use_threads=False)


def read_groups(
    folder: Folder, name: str, columns: list[str] | None = None, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """A file's row groups in turn, or these of them. At least one table comes."""
    with folder.open(name) as file:
        parquet = pq.ParquetFile(file, pre_buffer=False)
        for group in [[at] for at in groups or range(parquet.num_row_groups)] or [[]]:
            yield parquet.read_row_groups(group, columns, use_threads=False)


def find_row(
    folder: Folder, name: str, key: str, value: object
) -> tuple[int, dict[str, Any]] | None:
    """The place and cells of the first row with this value, or its text, in the column `key`."""
    with folder.open(name) as file:
        parquet, start = pq.ParquetFile(file), 0
        try:
            wanted = pa.scalar(str(value)).cast(parquet.schema_arrow.field(key).type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return None
        for group in range(parquet.num_row_groups):
            keys = parquet.read_row_group(group, [key])[0]
            if (place := keys.index(wanted).as_py()) >= 0:
                return start + place, parquet.read_row_group(group).slice(place, 1).to_pylist()[0]
            start += len(keys)
    return None


def write_part(folder: Folder, table: str, part: int, columns: Columns) -> None:
    """Write one run of a table's rows. The table's row order is that of its parts."""
    write_columns(folder, f"tables/{table}/part-{part:08d}.parquet", columns)


def write_parts(
    folder: Folder, table: str, columns: Mapping[str, np.ndarray], first_part: int = 0
) -> None:
    rows = len(next(iter(columns.values())))
    for part, start in enumerate(range(0, rows, BLOCK_ROWS), first_part):
        block = {name: values[start : start + BLOCK_ROWS] for name, values in columns.items()}
        write_part(folder, table, part, block)


def parts_of(folder: Folder, dataset: DataSet) -> list[str]:
    table = f"tables/{dataset.table}"
    return [f"{table}/{name}" for name in folder.names(table)]


def read_part(folder: Folder, dataset: DataSet, part: str) -> np.ndarray:
    return np.column_stack(read_columns(folder, part, dataset.columns).columns)


def read_points(folder: Folder, dataset: DataSet, step: int = 1) -> np.ndarray:
    """Every `step`-th row of the data set as a (rows, columns) array, filled a part at a time."""
    points = np.empty((-(-dataset.rows // step), len(dataset.columns)))
    start = 0
    for part in parts_of(folder, dataset):
        rows = read_part(folder, dataset, part)
        taken, first = rows[-start % step :: step], -(-start // step)
        points[first : first + len(taken)] = taken
        start += len(rows)
    if start != dataset.rows:
        raise OSError(f"{dataset.name} has {start} stored rows, not {dataset.rows}")
    return points


def read_column(folder: Folder, dataset: DataSet, name: str) -> pa.ChunkedArray:
    parts = parts_of(folder, dataset)
    return pa.concat_tables(read_columns(folder, part, [name]) for part in parts)[name]


def column_names(dimensions: int, noise_columns: int = 0) -> list[str]:
    signal = [f"x{column + 1}" for column in range(dimensions)]
    return signal + [f"noise{column + 1}" for column in range(noise_columns)]


def reference_names(count: int) -> list[str]:
    return [LABEL, *(f"{LABEL}_{number}" for number in range(2, count + 1))]


def read_references(folder: Folder, dataset: DataSet) -> np.ndarray:
    """Every true labelling, as (references, rows). A row of no cluster has `NOISE`."""
    names = reference_names(1 + len(dataset.other_ks))
    tables = (read_columns(folder, part, names) for part in parts_of(folder, dataset))
    return np.hstack([np.stack(table.columns) for table in tables])


def write_tree(folder: Folder, dataset: DataSet, matrix: np.ndarray) -> None:
    columns = dict(zip(_TREE_COLUMNS, matrix.T, strict=True))
    write_columns(folder, f"trees/{dataset.name}.parquet", columns)


def write_leaves(folder: Folder, dataset: DataSet, points: np.ndarray, weights: np.ndarray) -> None:
    """The micro-clusters of a summarised tree."""
    columns = dict(zip(dataset.columns, points.T, strict=True)) | {"weight": weights}
    write_columns(folder, f"trees/{dataset.name}.leaves.parquet", columns)


def read_tree(folder: Folder, dataset: DataSet) -> np.ndarray:
    """SciPy's linkage matrix."""
    return np.column_stack(read_columns(folder, f"trees/{dataset.name}.parquet").columns)


def write_partitions(
    folder: Folder, algorithm: str, dataset: DataSet, partitions: Mapping[int, np.ndarray]
) -> None:
    """Store each row's cluster, for each requested k."""
    columns = {f"k{k}": labels.astype(np.int32) for k, labels in partitions.items()}
    write_columns(folder, f"partitions/{algorithm}/{dataset.name}.parquet", columns)


def read_partitions(folder: Folder, algorithm: str, dataset: DataSet) -> dict[int, np.ndarray]:
    table = read_columns(folder, f"partitions/{algorithm}/{dataset.name}.parquet")
    return {int(name[1:]): table[name].to_numpy() for name in table.column_names}
