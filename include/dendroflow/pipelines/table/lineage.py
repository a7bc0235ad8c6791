"""Compares tonight's clusters with published results: which IDs they inherit, and what changed."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Ints
from dendroflow.errors import InputError
from dendroflow.pipelines.table.matching import shared_rows
from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing.cluster_ids import Overlap, TreeOverlap, assign_ids, events
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.labelled_rows import LabelledRows, Taken
from dendroflow.publishing.model.table_model import NOWHERE
from dendroflow.publishing.results import DamagedResult, Result
from dendroflow.storage.findings import Changes, Flow
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.table_names import settings_digest_of

_ROWS_A_CLUSTER = 2000
_SHARED = 0.5
"""Row IDs are followed if this share of the smaller table's are in the other too."""
_TELLING = 0.25
"""They must also say this much of what places say. A counter of shuffled rows says nothing."""
_RELATED = 0.1
"""Under other settings, clusters that say less than this of the last ones inherit nothing."""
_LOOKED_BACK = 3

Claim = dict[int, int]
"""IDs for some of tonight's clusters."""


class Lineage(NamedTuple):
    ids: list[int]
    changes: Changes | None = None
    note: str | None = None


class RunLabels:
    """A run's rows, each labelled with its leaf of the hierarchy."""

    def __init__(self, labelled: LabelledRows, hierarchy: Hierarchy) -> None:
        self.labelled, self.hierarchy, self.sizes = labelled, hierarchy, labelled.sizes
        self.profile = read_profile(labelled.table.folder)

    def trace(self, history: History, baseline: HistoryEntry | None, night: Night) -> Lineage:
        """IDs come from the baseline, or else from other results that hold the same groups."""
        settings_digest = settings_digest_of(night.result_settings())
        overlaps = self._overlaps(history, baseline) if baseline else {}
        first: list[Claim] = []
        if baseline and baseline.settings_digest != settings_digest:
            # Going back to earlier settings brings their clusters back, whatever came between.
            before = [each for each in history.since_start if each.number < baseline.number]
            sound = [each for each in before if each.state in ("published", "replaced")]
            asked = [each for each in sound if each.settings_digest == settings_digest]
            first = list(self._claims(history, asked[-1:]))
            overlaps = {
                kind: one for kind, one in overlaps.items() if one.leaves.association() > _RELATED
            }
        others = [each for each in _relatives(history, night.day, baseline) if each is not baseline]
        claims = chain(first, _inherited(overlaps), self._claims(history, others, not baseline))
        ids = assign_ids(self.hierarchy.in_order(self.sizes), claims, history.next_cluster)
        ids = _with_parts_in_turn(self.hierarchy, ids, history.next_cluster, night.selection.split)
        return self._compared(baseline, overlaps, ids) if baseline else Lineage(ids)

    def _compared(
        self, before: HistoryEntry, overlaps: dict[str, TreeOverlap], ids: list[int]
    ) -> Lineage:
        """Changes are those of the published clusters."""
        published = np.unique(self.hierarchy.published).tolist()
        ids_before, ids_now = [each.id for each in before.clusters], [ids[at] for at in published]
        changes = Changes(
            since=before.day,
            sizes_before={each.id: each.rows for each in before.clusters},
            names_before={each.id: each.name for each in before.clusters if each.name},
        )
        if not overlaps:
            none = self._overlap(
                before, np.zeros((len(before.levels[-1].clusters), len(self.sizes)))
            )
            changes.events = events(none.among(ids_before, published), ids_now)
            return Lineage(ids, changes, "Nothing links these clusters to the last ones.")
        kind = next(iter(overlaps))
        overlap = overlaps[kind].among(ids_before, published)
        changes.events = events(overlap, ids_now)
        changes.flows = [
            Flow(before=overlap.ids[then], after=ids_now[now], rows=round(overlap.rows[then, now]))
            for then, now in np.argwhere(overlap.rows >= 0.5)
        ]
        changes.compared_rows = sum(flow.rows for flow in changes.flows)
        changes.moved_rows = sum(flow.rows for flow in changes.flows if flow.before != flow.after)
        if kind == "place":
            note = "Few rows can be followed by ID, so moves are estimated with the last model."
            return Lineage(ids, changes, note)
        changes.new_rows = len(self.labelled) - changes.compared_rows
        changes.gone_rows = sum(changes.sizes_before.values()) - changes.compared_rows
        return Lineage(ids, changes)

    def _claims(
        self, history: History, entries: list[HistoryEntry], may_split: bool = False
    ) -> Iterator[Claim]:
        """Lazily, since most nights have all their IDs from the baseline."""
        for entry in entries:
            overlaps = self._overlaps(history, entry)
            if may_split and entry.state == "published":
                yield from _inherited(overlaps)
            else:
                yield from (overlap.mutual_matches() for overlap in overlaps.values())

    def _overlaps(self, history: History, entry: HistoryEntry) -> dict[str, TreeOverlap]:
        """By the rows' IDs and by their places, as far as each is possible. The better is first."""
        if not entry.clusters:
            return {}
        result = history.result(entry).salvaged()
        found = {"id": self._by_id(entry, result), "place": self._by_place(entry, result)}
        by_id, by_place = found.values()
        if by_id and by_place and entry.fingerprint != self.profile.fingerprint:
            rows, places = by_id.leaves, by_place.leaves
            is_shared = rows.rows.sum() >= _SHARED * min(
                rows.sizes_before.sum(), len(self.labelled)
            )
            if not is_shared or rows.association() < _TELLING * places.association():
                return {"place": by_place}
        return {kind: overlap for kind, overlap in found.items() if overlap}

    def _by_id(self, entry: HistoryEntry, result: Result) -> TreeOverlap | None:
        if entry.fingerprint == self.profile.fingerprint:
            # In the same file, even the rows' numbers name them.
            is_comparable = entry.id_column == self.profile.id_column
        else:
            is_comparable = bool(entry.id_column and self.profile.id_column)
        if not is_comparable:
            return None
        finest = f"level_{len(entry.levels)}" if entry.levels[1:] else "cluster"
        sizes = {each.id: each.rows for each in entry.levels[-1].clusters}
        try:
            cells = shared_rows(self.labelled, result, finest, sizes)
        except DamagedResult:
            return None
        return self._overlap(entry, cells.astype(float))

    def _by_place(self, entry: HistoryEntry, result: Result) -> TreeOverlap | None:
        rows, _, labels, _ = self._some_rows
        try:
            places = result.model.place(rows, self.profile.number_formats)
        except InputError:  # The model is damaged, or a column of it is gone.
            return None
        cells = self._cells(entry, places, labels) * self.sizes / np.bincount(labels)
        return self._overlap(entry, cells, len(self.labelled))

    @cached_property
    def _some_rows(self) -> Taken:
        """Evenly spread rows of every cluster, as they were read."""
        ranks = (np.arange(0, size, -(-size // _ROWS_A_CLUSTER)) for size in self.sizes)
        return self.labelled.take(np.arange(len(self.sizes)), dict(enumerate(ranks)))

    def _cells(self, entry: HistoryEntry, then: Ints, now: Ints) -> np.ndarray:
        ids, k = [each.id for each in entry.levels[-1].clusters], len(self.sizes)
        keys = then[then != NOWHERE].astype(np.int64) * k + now[then != NOWHERE]
        return np.bincount(keys, minlength=(max(ids) + 1) * k).reshape(-1, k)[ids].astype(float)

    def _overlap(
        self, entry: HistoryEntry, cells: np.ndarray, total: int | None = None
    ) -> TreeOverlap:
        shares, clusters = entry.levels[-1].clusters, entry.every_cluster
        sizes = np.array([each.rows for each in shares], dtype=float)
        sizes *= total / sizes.sum() if total else 1
        leaves = Overlap([each.id for each in shares], cells, sizes, self.sizes)
        holds = np.array([np.isin(leaves.ids, entry.under(id_)) for id_ in clusters])
        return TreeOverlap(leaves, list(clusters), holds, self.hierarchy.holds)


def _with_parts_in_turn(
    hierarchy: Hierarchy, ids: list[int], first_new: int, split: list[int]
) -> list[int]:
    """New parts take their IDs in the order of the splits, so a later split changes none."""
    ids = ids.copy()
    parts = [at for at, id_ in enumerate(ids) if id_ >= first_new and not hierarchy.is_found(at)]
    waiting, free = sorted(parts, key=lambda at: ids[at]), iter(sorted(ids[at] for at in parts))
    for id_ in split:
        parent = next((at for at, each in enumerate(ids) if each == id_ and at not in waiting), -1)
        for at in [each for each in waiting if hierarchy.parents[each] == parent]:
            ids[at] = next(free)
            waiting.remove(at)
    for at in waiting:
        ids[at] = next(free)
    return ids


def _inherited(overlaps: dict[str, TreeOverlap]) -> Iterator[Claim]:
    """The better overlap gives the best matches. The other adds only mutual ones."""
    for number, overlap in enumerate(overlaps.values()):
        yield overlap.mutual_matches() if number else overlap.best_matches()


def _asked(entry: HistoryEntry) -> tuple[str | int, ...]:
    return entry.settings_digest, *entry.selection.split


def _relatives(history: History, day: date, baseline: HistoryEntry | None) -> list[HistoryEntry]:
    """The other results that may have given one of tonight's groups an ID, the nearest first."""
    standing, since = history.standing, baseline.day if baseline else date.min
    later = [each for each in standing if each.day >= day][:2]
    passed_over = [each for each in standing if since <= each.day < day][-_LOOKED_BACK:]
    entries = history.since_start
    withdrawn = [each for each in entries if each.state == "withdrawn" and each.day >= since]
    # Clusters that ended with a change of settings did not die, and may come back.
    by_settings = {_asked(each): each for each in entries if each.state != "withdrawn"}
    by_settings.pop(_asked(baseline) if baseline else (), None)
    by_age = sorted(by_settings.values(), key=lambda each: -each.number)[:_LOOKED_BACK]
    found = [*later, *reversed(passed_over), *reversed(withdrawn[-_LOOKED_BACK:]), *by_age]
    return list({each.number: each for each in found}.values())
