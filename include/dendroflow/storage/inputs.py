"""A table's input as it was copied to a run's folder, and the rows that were rejected."""

from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from dendroflow.storage.arrays import count_rows, read_column, read_columns, write_columns
from dendroflow.storage.folder import Folder
from dendroflow.storage.parts import Part, Parts
from dendroflow.storage.records import DataSet, Record
from dendroflow.storage.table_versions import TableVersion

if TYPE_CHECKING:
    from dendroflow.core.runner import Runner

# The name of a run's own data set, and its columns beside the features.
TABLE = "table"
ID = "id"
ROW = "row"
_PROFILE = "intake.json"
ROWS = "rows"
_PARTS = "parts.json"

Kind = Literal["number", "text", "date", "empty"]


class NumberFormat(BaseModel, frozen=True):
    """How a column of text writes its numbers."""

    decimal: Literal[".", ","] = "."
    symbol: str = ""  # A currency's sign, or a percent sign.
    is_date: bool = False  # Dates count as days since 1970.
    is_truth: bool = False  # Words for true and false count as 1 and 0.


class InputProfile(Record, serialize_by_alias=True, validate_by_name=True):
    """What was read."""

    source: str
    files: list[str] = Field(default=[])
    version: TableVersion | None = None
    fingerprint: str
    # Of the rows alone: the same in any order of rows or columns, and under any file name.
    content_hash: str = ""
    rows: int
    columns: dict[str, Kind]
    missing: dict[str, float]
    id_column: str | None
    duplicate_ids: int = 0
    duplicate_examples: list[str] = Field(default=[])
    # Those that are not plain.
    number_formats: Annotated[dict[str, NumberFormat], Field(alias="spellings")] = Field(default={})
    ends_in_totals: bool = False


def write_profile(folder: Folder, profile: InputProfile) -> None:
    folder.write_text(_PROFILE, profile.model_dump_json(indent=1))


def read_profile(folder: Folder) -> InputProfile:
    return InputProfile.model_validate_json(folder.read_text(_PROFILE))


class _PartList(Record):
    rows: dict[str, int]


def write_rows(folder: Folder, group: int, part: int, rows: pa.Table) -> str:
    """Returns the part's name, which counts only once `list_parts` has it."""
    write_columns(folder, name := f"{ROWS}/part-{group:06d}-{part:06d}.parquet", rows)
    return name


def list_parts(folder: Folder, sizes: dict[str, int]) -> None:
    folder.write_text(_PARTS, _PartList(rows=sizes).model_dump_json())


def part_sizes(folder: Folder) -> dict[str, int]:
    return _PartList.model_validate_json(folder.read_text(_PARTS)).rows


def stored_rows(
    folder: Folder, runner: "Runner | None" = None, sizes: dict[str, int] | None = None
) -> Parts:
    """The input's rows. Passes over them run on threads, unless a `runner` is given."""
    from dendroflow.core.runner import Threads  # Readers of a result need no Numba.

    sizes = sizes or part_sizes(folder)
    starts = accumulate(sizes.values(), initial=0)
    parts = [Part(folder, name, next(starts), rows) for name, rows in sizes.items()]
    return Parts(folder, parts, runner or Threads())


def read_rows(folder: Folder, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The input's rows in their order, a part at a time."""
    return (read_columns(folder, part, columns) for part in part_sizes(folder))


def take_rows(
    folder: Folder,
    places: np.ndarray,
    columns: list[str] | None = None,
    sizes: dict[str, int] | None = None,
) -> pa.Table:
    """The input's rows at ascending places. A caller with many calls passes the `part_sizes`."""
    return stored_rows(folder, sizes=sizes).take(places, columns)


def read_ids(folder: Folder, dataset: DataSet) -> pa.ChunkedArray:
    return read_column(folder, dataset, ID)


def read_places(folder: Folder, dataset: DataSet) -> np.ndarray:
    """Each row's place in the input, from 0."""
    return read_column(folder, dataset, ROW).to_numpy()


def rejects_file(name: str = TABLE) -> str:
    """Rows without a label: `id`, `row` (from 1) and `reason`."""
    return f"rejects/{name}.parquet"


def plan_file(name: str = TABLE) -> str:
    return f"plans/{name}.json"


def count_rejects(folder: Folder, dataset: DataSet) -> int:
    return count_rows(folder, rejects_file(dataset.table))
