"""A run's rows with their labels, which lie in a file beside each part of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats, Ints
from dendroflow.publishing.model.outliers import ODD
from dendroflow.publishing.model.table_model import Labelled
from dendroflow.storage.arrays import read_columns, write_tables
from dendroflow.storage.parts import Part, Parts

_FOLDER = "labelled"
_SUMMARY = f"{_FOLDER}/summary.npz"
STRANGEST_ROWS = 10


class PartLabels(NamedTuple):
    accepted: np.ndarray
    """For each of the part's rows."""
    labelled: Labelled
    """For each accepted row."""

    @classmethod
    def read(cls, part: Part) -> "PartLabels":
        table = read_columns(part.folder, f"{_FOLDER}/{part.file_name}")
        accepted = np.asarray(table[0].is_valid())
        return cls(accepted, Labelled(*(each.to_numpy() for each in table.drop_null().columns)))

    def write(self, part: Part) -> None:
        table = pa.table(self.labelled._asdict())
        if not self.accepted.all():
            table = table.take(pa.array(np.cumsum(self.accepted) - 1, mask=~self.accepted))
        write_tables(part.folder, f"{_FOLDER}/{part.file_name}", [table])

    def of(self, cells: pa.Table) -> pa.Table:
        """The accepted ones of the part's rows."""
        return cells if self.accepted.all() else cells.filter(self.accepted)


class LabelCounts(NamedTuple):
    """All that the driver knows of the labels."""

    sizes: Ints
    """As (parts, leaves)."""
    odd_rows: Ints
    """For each part."""
    highest: Floats
    """Each part's highest outlier scores, as (parts, `STRANGEST_ROWS`), filled up with −1."""

    @classmethod
    def of(cls, labelled: Labelled, leaves: int) -> "LabelCounts":
        """Of one part."""
        scores = np.append(labelled.outliers, np.full(STRANGEST_ROWS, -1, np.float32))
        return cls(
            np.bincount(labelled.leaves, minlength=leaves)[None],
            np.array([np.count_nonzero(labelled.outliers >= ODD)]),
            np.sort(scores)[None, : -STRANGEST_ROWS - 1 : -1].copy(),
        )

    @classmethod
    def joined(cls, counts: list["LabelCounts"]) -> "LabelCounts":
        return cls(*map(np.concatenate, zip(*counts, strict=True)))


class Taken(NamedTuple):
    rows: pa.Table
    places: Ints
    leaves: Ints
    outliers: Floats


@dataclass(frozen=True)
class LabelledRows:
    table: Parts
    counts: LabelCounts

    @classmethod
    def load(cls, table: Parts) -> "LabelledRows":
        with table.folder.open(_SUMMARY) as file, np.load(file, allow_pickle=False) as saved:
            return cls(table, LabelCounts(**saved))

    def save(self) -> None:
        with self.table.folder.create(_SUMMARY) as file:
            np.savez(file, allow_pickle=False, **self.counts._asdict())

    def __len__(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def sizes(self) -> Ints:
        """Each leaf's rows."""
        return np.asarray(self.counts.sizes.sum(axis=0))

    def sizes_of(self, groups: Ints) -> dict[int, int]:
        """`groups` has a number for each leaf, such as its cluster's ID."""
        return {int(each): int(self.sizes[groups == each].sum()) for each in np.unique(groups)}

    def take(
        self, groups: Ints, ranks: Mapping[int, Ints], columns: list[str] | None = None
    ) -> Taken:
        """In the input's order. A group's `ranks` count its own rows, from 0."""
        wanted: dict[int, list[tuple[int, Ints]]] = {}
        for group, own in ranks.items():
            starts = np.cumsum([0, *self.counts.sizes[:, groups == group].sum(axis=1)])
            own = np.sort(own)
            for at, within in enumerate(np.split(own, np.searchsorted(own, starts[1:-1]))):
                if len(within):
                    wanted.setdefault(at, []).append((group, within - starts[at]))
        items = [(self.table.parts[at], wanted[at]) for at in sorted(wanted)]
        return _joined(list(self.table.map(partial(_take_members, groups, columns), items)))

    def strangest(self, columns: list[str]) -> Taken:
        """The rows with the highest outlier scores, and of equals the first."""
        scores = self.counts.highest.ravel()
        best = np.argsort(-scores, kind="stable")[: min(STRANGEST_ROWS, len(self))]
        numbers, counts = np.unique(best // STRANGEST_ROWS, return_counts=True)
        parts = (self.table.parts[at] for at in numbers)
        return _joined(list(map(partial(_take_strangest, columns), parts, counts)))


def ids_of(part: Part, labels: PartLabels, id_column: str | None) -> pa.ChunkedArray:
    """Those of the labelled rows. Without a column, rows are known by their numbers."""
    return labels.of(part.read([id_column]) if id_column else pa.table({"id": part.places + 1}))[0]


def clusters_of(ids: Ints, part: Part) -> tuple[np.ndarray, Ints]:
    """Which of the part's rows are labelled, and their clusters, given the ID of each leaf."""
    labels = PartLabels.read(part)
    return labels.accepted, ids[labels.labelled.leaves]


def _take_members(
    groups: Ints, columns: list[str] | None, wanted: tuple[Part, list[tuple[int, Ints]]]
) -> Taken:
    part, ranks = wanted
    labels = PartLabels.read(part)
    own = groups[labels.labelled.leaves]
    picks = np.concatenate([np.flatnonzero(own == group)[at] for group, at in ranks])
    return _taken(part, labels, np.unique(picks), columns)


def _take_strangest(columns: list[str], part: Part, count: int) -> Taken:
    labels = PartLabels.read(part)
    picks = np.argsort(-labels.labelled.outliers, kind="stable")[:count]
    return _taken(part, labels, np.sort(picks), columns)


def _taken(part: Part, labels: PartLabels, picks: Ints, columns: list[str] | None) -> Taken:
    within, (leaves, _, outliers) = np.flatnonzero(labels.accepted)[picks], labels.labelled
    rows = part.read(columns).take(within)
    return Taken(rows, within + part.start, leaves[picks], outliers[picks])


def _joined(taken: list[Taken]) -> Taken:
    rows, *others = zip(*taken, strict=True)
    return Taken(pa.concat_tables(rows).combine_chunks(), *map(np.concatenate, others))
