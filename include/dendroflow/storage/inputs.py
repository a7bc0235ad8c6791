"""A table's input as it landed in a run's folder, and the rows that were turned away."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from dendroflow.storage.arrays import parts_of, read_columns, write_columns
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet, Record

# The name of a run's own data set, and its columns beside the features.
TABLE = "table"
ID = "id"
ROW = "row"
_INTAKE = "intake.json"
_ROWS = "rows"

Kind = Literal["number", "text", "date", "empty"]


class NumberFormat(BaseModel, frozen=True):
    """How a column of text writes its numbers."""

    decimal: Literal[".", ","] = "."
    symbol: str = ""  # A currency's sign, or a percent sign.
    is_date: bool = False  # Dates count as days since 1970.
    is_truth: bool = False  # Words for true and false count as 1 and 0.


class InputProfile(Record):
    """What was read."""

    source: str
    files: list[str] = Field(default=[])
    fingerprint: str
    # Of the rows alone: the same in any order of rows or columns, and under any file name.
    content_hash: str = ""
    rows: int
    columns: dict[str, Kind]
    missing: dict[str, float]
    id_column: str | None
    duplicate_ids: int = 0
    duplicate_examples: list[str] = Field(default=[])
    spellings: dict[str, NumberFormat] = Field(default={})  # Those that are not plain.
    ends_in_totals: bool = False


def write_profile(folder: Folder, intake: InputProfile) -> None:
    folder.write_text(_INTAKE, intake.model_dump_json(indent=1))


def read_profile(folder: Folder) -> InputProfile:
    return InputProfile.model_validate_json(folder.read_text(_INTAKE))


def write_table(folder: Folder, name: str, table: pa.Table) -> None:
    write_columns(folder, name, dict(zip(table.column_names, table.columns, strict=True)))


def write_rows(folder: Folder, part: int, rows: pa.Table) -> None:
    write_table(folder, f"{_ROWS}/part-{part:08d}.parquet", rows)


def row_parts(folder: Folder) -> list[str]:
    return [f"{_ROWS}/{name}" for name in folder.names(_ROWS)]


def read_rows(folder: Folder, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The input's rows in their order, a part at a time."""
    return (read_columns(folder, part, columns) for part in row_parts(folder))


def take_rows(folder: Folder, places: np.ndarray, columns: list[str] | None = None) -> pa.Table:
    """The input's rows at some ascending places."""
    taken, start = [], 0
    for part in read_rows(folder, columns):
        first, last = np.searchsorted(places, [start, start + len(part)])
        taken.append(part.take(places[first:last] - start))
        start += len(part)
    return pa.concat_tables(taken).combine_chunks()


def read_ids(folder: Folder, dataset: DataSet) -> pa.ChunkedArray:
    return _read_column(folder, dataset, ID)


def read_places(folder: Folder, dataset: DataSet) -> np.ndarray:
    """Each row's place in the input, from 0."""
    return _read_column(folder, dataset, ROW).to_numpy()


def _read_column(folder: Folder, dataset: DataSet, name: str) -> pa.ChunkedArray:
    parts = parts_of(folder, dataset)
    return pa.concat_tables(read_columns(folder, part, [name]) for part in parts)[name]


def rejects_file(name: str = TABLE) -> str:
    """Rows without a label: `id`, `row` (from 1) and `reason`."""
    return f"rejects/{name}.parquet"


def plan_file(name: str = TABLE) -> str:
    return f"plans/{name}.json"


def count_rejects(folder: Folder, dataset: DataSet) -> int:
    with folder.open(rejects_file(dataset.table)) as file:
        return pq.read_metadata(file).num_rows
