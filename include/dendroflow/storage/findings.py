"""What a run found in a table: all that its report needs, beside the table itself."""

from collections.abc import Mapping
from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, Field, computed_field

from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record
from dendroflow.storage.selection import Selection

_FINDINGS = "findings.json"
HIGH, MODERATE = 0.9, 0.7
"""The least figures for these words of confidence."""

EventKind = Literal["birth", "death", "split", "merge", "regrouping"]


class Cluster(BaseModel):
    id: int
    name: str = ""
    stability: float | None = None


class Share(BaseModel):
    id: int
    name: str
    rows: int
    parent: int | None = None
    """The ID of the smallest other cluster that holds it."""


class LevelShares(BaseModel):
    level: int
    clusters: list[Share]
    confidence: float | None = None


class ClusterTree(BaseModel):
    """A hierarchy's levels, coarsest first and numbered from 1."""

    levels: list[LevelShares] = Field(default=[])
    recommended_level: int = 1
    published_level: int = 1
    split: list[Share] = Field(default=[])
    """The clusters that are on no level, since a user has asked for their parts."""
    selection: Selection = Selection()

    @property
    def confidence_figure(self) -> float | None:
        return self.levels[self.published_level - 1].confidence if self.levels else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def confidence(self) -> Literal["low", "moderate", "high"] | None:
        """The published level's figure, as a word. None where nothing was measured."""
        if (figure := self.confidence_figure) is None:
            return None
        return "high" if figure >= HIGH else "moderate" if figure >= MODERATE else "low"

    @property
    def every_cluster(self) -> dict[int, Share]:
        listed = [*(each for level in self.levels for each in level.clusters), *self.split]
        return {each.id: each for each in sorted(listed, key=lambda each: each.id)}

    def children(self, id_: int | None) -> list[Share]:
        """The largest first. Those of None are the clusters at the top."""
        found = (each for each in self.every_cluster.values() if each.parent == id_)
        return sorted(found, key=lambda each: -each.rows)

    def under(self, id_: int) -> list[int]:
        """This ID, and those of all its cluster's parts."""
        return [id_, *(part for child in self.children(id_) for part in self.under(child.id))]

    def with_names(self, names: Mapping[int, str]) -> Self:
        copy = self.model_copy(deep=True)
        for shares in copy.split, *(level.clusters for level in copy.levels):
            for each in shares:
                each.name = names.get(each.id, "")
        return copy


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


class Findings(Record, ClusterTree):
    table: str
    day: date | None = None
    refitted: bool = True
    is_carried_on: bool = False  # The last result's clusters stood against the new fit.
    clusters: list[Cluster]
    algorithm: str = ""
    basis: Literal["valleys", "mixture", "agreement", "neighbours", "no structure", ""] = ""
    # Kept: the last result's k stays, since no other won by a clear margin.
    k_rule: Literal["chosen", "pinned", "kept"] = "chosen"
    at_edge: bool = False
    rows_used: int | None = None
    curves: dict[str, dict[int, float | None]] = Field(default={})  # By index, then by k.
    curves_of: str = ""
    notes: list[str] = Field(default=[])
    seed: int | None = None
    versions: dict[str, str] = Field(default={})
    changes: Changes | None = None
    stale_since: date | None = None


def write_findings(folder: Folder, findings: Findings) -> None:
    folder.write_text(_FINDINGS, findings.model_dump_json(indent=1))


def read_findings(folder: Folder) -> Findings:
    return Findings.model_validate_json(folder.read_text(_FINDINGS))
