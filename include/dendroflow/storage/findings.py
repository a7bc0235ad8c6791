"""What a run found in a table: all that its report needs, beside the table itself."""

from datetime import date
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from dendroflow.storage.arrays import read_columns, write_columns
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record

_FINDINGS = "findings/findings.json"
_LABELS = "findings/labels.parquet"
_TREE = "findings/tree.parquet"
_LEAVES = "findings/leaves.parquet"

EventKind = Literal["birth", "death", "split", "merge", "regrouping"]


class Cluster(BaseModel):
    id: int
    name: str = ""
    stability: float | None = None


class Event(BaseModel):
    kind: EventKind
    before: list[int] = []
    after: list[int] = []


class Flow(BaseModel):
    """Rows that were in one cluster, and now are in the same or another."""

    before: int
    after: int
    rows: int


class Changes(BaseModel):
    """The differences from the last result. Rows are only counted where they have IDs."""

    since: date | None = None
    events: list[Event] = []
    sizes_before: dict[int, int] = {}
    names_before: dict[int, str] = {}
    compared_rows: int | None = None
    moved_rows: int | None = None
    new_rows: int | None = None
    gone_rows: int | None = None
    flows: list[Flow] = []
    drift: float | None = None


class Findings(Record):
    table: str
    day: date | None = None
    refitted: bool = True
    is_carried_on: bool = False  # The last result's clusters stood against the new fit.
    clusters: list[Cluster]
    algorithm: str = ""
    basis: Literal["valleys", "mixture", "no structure", ""] = ""
    # Kept: the last result's k stays, since no other won by a clear margin.
    k_rule: Literal["chosen", "pinned", "kept"] = "chosen"
    margin: float | None = None
    runner_up_k: int | None = None
    at_edge: bool = False
    rows_used: int | None = None
    curves: dict[str, dict[int, float | None]] = Field(default={})  # By index, then by k.
    curves_of: str = ""
    votes: dict[str, int] = Field(default={})
    tree_of: str = ""
    tree_leaves: Literal["rows", "sampled rows", "micro-clusters"] = "rows"
    notes: list[str] = Field(default=[])
    seed: int | None = None
    versions: dict[str, str] = Field(default={})
    changes: Changes | None = None
    stale_since: date | None = None


class LabelledTree(NamedTuple):
    matrix: np.ndarray
    clusters: np.ndarray | None
    """The ID of each leaf's cluster, where that is known."""


def write_findings(
    folder: Folder,
    findings: Findings,
    labels: np.ndarray,
    tree: np.ndarray | None = None,
    leaf_clusters: np.ndarray | None = None,
) -> None:
    """`labels` has a cluster's ID for each row of the data set, and `tree` is a linkage matrix."""
    folder.remove("findings")
    write_columns(folder, _LABELS, {"cluster": labels})
    if tree is not None:
        left, right, height, size = tree.T
        write_columns(folder, _TREE, {"left": left, "right": right, "height": height, "size": size})
    if leaf_clusters is not None:
        write_columns(folder, _LEAVES, {"cluster": leaf_clusters})
    folder.write_text(_FINDINGS, findings.model_dump_json(indent=1))


def read_findings(folder: Folder) -> tuple[Findings, np.ndarray, LabelledTree | None]:
    """What `write_findings` was given."""
    findings = Findings.model_validate_json(folder.read_text(_FINDINGS))
    labels = read_columns(folder, _LABELS)["cluster"].to_numpy()
    if not folder.exists(_TREE):
        return findings, labels, None
    matrix = np.column_stack(read_columns(folder, _TREE).columns)
    if folder.exists(_LEAVES):
        return (
            findings,
            labels,
            LabelledTree(matrix, read_columns(folder, _LEAVES)["cluster"].to_numpy()),
        )
    return (
        findings,
        labels,
        LabelledTree(matrix, labels if findings.tree_leaves == "rows" else None),
    )
