"""Compares tonight's clusters with published results: which IDs they inherit, and what changed."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.core.rows import Ints
from dendroflow.errors import InputError
from dendroflow.nightly.identities import Overlap, events, hand_on
from dendroflow.nightly.model import NOWHERE
from dendroflow.nightly.results import Result
from dendroflow.preparation.hashing import hash_rows
from dendroflow.reporting.history import History
from dendroflow.storage.findings import Changes, Flow
from dendroflow.storage.intake import read_ids, read_intake, read_places, take_rows
from dendroflow.storage.runs import RunFolder

_ROWS_A_CLUSTER = 2000
_HASHED_AT_ONCE = 500_000
_SHARED = 0.5
"""Row IDs are followed if this share of the smaller table's are in the other too."""
_TELLING = 0.25
"""They must also say this much of what places say. A counter of shuffled rows says nothing."""


class Lineage(NamedTuple):
    ids: list[int]
    changes: Changes | None = None
    note: str | None = None


class Tonight:
    """A run's rows, with their clusters numbered from 0."""

    def __init__(self, folder: RunFolder, labels: Ints) -> None:
        self.folder, self.labels, self.sizes = folder, labels, np.bincount(labels)
        (self.dataset,), self.intake = folder.datasets(), read_intake(folder)

    @cached_property
    def row_ids(self) -> pa.ChunkedArray:
        return read_ids(self.folder, self.dataset)

    def trace(self, seen: History) -> Lineage:
        """A rerun or a backfill also looks at its own and later dates, whose IDs are in use."""
        if not seen.baseline:
            return Lineage(hand_on(len(self.sizes), self._claims(seen.later), seen.next_cluster))
        before = Result(seen.baseline)
        overlaps = self._overlaps(before)
        claims = self._claims(seen.earlier and seen.same_day, seen.later)
        ids = hand_on(len(self.sizes), _chain(overlaps, claims), seen.next_cluster)
        shares = before.manifest.clusters
        changes = Changes(
            since=before.manifest.day,
            sizes_before={each.id: each.rows for each in shares},
            names_before={each.id: each.name for each in shares if each.name},
        )
        if not overlaps:
            none = np.zeros((len(shares), len(ids)))
            changes.events = events(self._overlap(before, none), ids)
            return Lineage(
                ids, changes, "Neither IDs nor columns link these rows to the last ones."
            )
        kind, overlap = next(iter(overlaps.items()))
        changes.events = events(overlap, ids)
        changes.flows = [
            Flow(before=overlap.ids[then], after=ids[now], rows=round(overlap.rows[then, now]))
            for then, now in np.argwhere(overlap.rows >= 0.5)
        ]
        changes.compared_rows = sum(flow.rows for flow in changes.flows)
        changes.moved_rows = sum(flow.rows for flow in changes.flows if flow.before != flow.after)
        if kind == "place":
            note = "Few rows can be followed by ID, so moves are estimated with the last model."
            return Lineage(ids, changes, note)
        changes.new_rows = len(self.labels) - changes.compared_rows
        changes.gone_rows = sum(changes.sizes_before.values()) - changes.compared_rows
        return Lineage(ids, changes)

    def _claims(self, *folders: str | None) -> Iterator[dict[int, int]]:
        for folder in filter(None, folders):
            yield from _chain(self._overlaps(Result(folder)), iter(()))

    def _overlaps(self, result: Result) -> dict[str, Overlap]:
        """By the rows' IDs and by their places, as far as each is possible. The better is first."""
        found = {"id": self._by_id(result), "place": self._by_place(result)}
        by_id, by_place = found.values()
        if by_id and by_place:
            is_shared = by_id.rows.sum() >= _SHARED * min(
                by_id.sizes_before.sum(), len(self.labels)
            )
            if not is_shared or by_id.association() < _TELLING * by_place.association():
                return {"place": by_place}
        return {kind: overlap for kind, overlap in found.items() if overlap}

    def _by_id(self, result: Result) -> Overlap | None:
        if not (self.intake.id_column and result.manifest.id_column):
            return None
        earlier = result.labels()
        then, now = earlier["id"], self.row_ids
        if then.type != now.type:
            then, now = then.cast(pa.string()), now.cast(pa.string())
        clusters = earlier["cluster"].take(pc.index_in(_keys(now), value_set=_keys(then)))
        cells = self._cells(result, clusters.fill_null(NOWHERE).to_numpy(), self.labels)
        return self._overlap(result, cells)

    def _by_place(self, result: Result) -> Overlap | None:
        picks, rows = self._some_rows
        try:
            places = result.model.place(rows, self.intake.spellings)
        except InputError:  # A column of that model is gone.
            return None
        labels = self.labels[picks]
        cells = self._cells(result, places, labels) * self.sizes / np.bincount(labels)
        return self._overlap(result, cells, len(self.labels))

    @cached_property
    def _some_rows(self) -> tuple[Ints, pa.Table]:
        """Evenly spread rows of every cluster, as they were read."""
        members = (np.flatnonzero(self.labels == cluster) for cluster in range(len(self.sizes)))
        picks = np.sort(
            np.concatenate([each[:: -(-len(each) // _ROWS_A_CLUSTER)] for each in members])
        )
        return picks, take_rows(self.folder, read_places(self.folder, self.dataset)[picks])

    def _cells(self, result: Result, then: Ints, now: Ints) -> np.ndarray:
        ids, k = [each.id for each in result.manifest.clusters], len(self.sizes)
        keys = then[then != NOWHERE].astype(np.int64) * k + now[then != NOWHERE]
        return np.bincount(keys, minlength=(max(ids) + 1) * k).reshape(-1, k)[ids].astype(float)

    def _overlap(self, result: Result, cells: np.ndarray, total: int | None = None) -> Overlap:
        shares = result.manifest.clusters
        sizes = np.array([each.rows for each in shares], dtype=float)
        sizes *= total / sizes.sum() if total else 1
        return Overlap([each.id for each in shares], cells, sizes, self.sizes)


def _keys(ids: pa.ChunkedArray) -> pa.Array:
    """64-bit hashes, since a hash table of millions of long IDs takes gigabytes."""
    starts = range(0, len(ids), _HASHED_AT_ONCE)
    return pa.array(hash_rows(pa.table({"id": ids.slice(at, _HASHED_AT_ONCE)}) for at in starts))


def _chain(
    overlaps: dict[str, Overlap], others: Iterator[dict[int, int]]
) -> Iterator[dict[int, int]]:
    """The better overlap names the heirs. The other only saves a cluster that plainly goes on."""
    for number, overlap in enumerate(overlaps.values()):
        yield overlap.twins() if number else overlap.heirs()
    yield from others
