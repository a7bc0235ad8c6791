"""A published result: a folder that is written once, and then never changes."""

import os
import re
import uuid
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
from pydantic import BaseModel

from dendroflow.errors import InputError
from dendroflow.home import home
from dendroflow.storage.arrays import read_columns
from dendroflow.storage.findings import Changes
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record

if TYPE_CHECKING:
    from dendroflow.nightly.model import Model

MANIFEST = "result.json"
LABELS = "labels.parquet"
LABELS_CSV = "labels.csv"
PROBABILITIES = "probabilities.parquet"
REJECTS = "rejects.parquet"


class Share(BaseModel):
    id: int
    name: str
    rows: int


class Manifest(Record):
    """What a result holds and where it came from. It is the last file to be written."""

    table: str
    day: date
    dag_id: str
    run_id: str
    files: list[str]
    clusters: list[Share]
    algorithm: str
    refitted: bool
    notes: list[str]
    changes: Changes | None
    source: str
    fingerprint: str
    rows: int
    rejected_rows: int
    id_column: str | None
    columns: dict[str, str]
    missing: dict[str, float]
    config: dict[str, Any]
    seed: int
    versions: dict[str, str]


class Result(Folder):
    @classmethod
    def draft(cls, table: str, day: date) -> Self:
        """A folder that no other run will pick."""
        return cls(table_folder(table).uri(f"{day}-{uuid.uuid4().hex[:12]}"))

    @staticmethod
    def is_draft_name(name: str) -> bool:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d-[0-9a-f]{12}", name))

    @cached_property
    def manifest(self) -> Manifest:
        if not self.exists(MANIFEST):
            raise InputError(
                f"The published result {self.uri()} is gone. Restore it, or go on without it by "
                "running the table with accept (--accept)"
            )
        return Manifest.model_validate_json(self.read_text(MANIFEST))

    @cached_property
    def model(self) -> "Model":
        from dendroflow.nightly.model import Model  # Readers of labels need no kernels.

        return Model.load(self)

    def labels(self) -> pa.Table:
        """`id` and `cluster`, in the input's order."""
        return read_columns(self, LABELS)


def table_folder(table: str) -> Folder:
    """The parent of a table's results. Workers that share their runs share these too."""
    runs = os.environ.get("DENDROFLOW_RUNS")
    default = f"{runs.rstrip('/')}/published.results" if runs else str(home() / "results")
    return Folder(f"{(os.environ.get('DENDROFLOW_RESULTS') or default).rstrip('/')}/{table}")
