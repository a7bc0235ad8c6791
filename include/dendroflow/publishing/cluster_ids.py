"""Gives tonight's clusters earlier ones' IDs, and names the births, deaths, splits and merges."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from dendroflow.core.rows import Floats, Ints
from dendroflow.storage.findings import Event, EventKind

_MOST = 0.5
_TRACE = 0.1
"""Less of an earlier cluster than this is a leftover, wherever it went."""


class Overlap(NamedTuple):
    """How many rows of each earlier cluster are in each of tonight's."""

    ids: list[int]
    rows: Floats
    """Shape (earlier clusters, tonight's clusters)."""
    sizes_before: Floats
    sizes: Ints

    def links(self) -> np.ndarray:
        """Where most of a cluster came from, and where most of one went."""
        came = self.rows > _MOST * self.sizes
        went = self.rows > _MOST * self.rows.sum(axis=1, keepdims=True)
        return came | (went & (self.rows > _TRACE * self.sizes_before[:, None]))

    def best_matches(self) -> dict[int, int]:
        """The ID that each linked cluster inherits, so that as many rows as can keep theirs."""
        linked = self.rows * self.links()
        pairs = zip(*linear_sum_assignment(linked, maximize=True), strict=True)
        return {int(now): self.ids[then] for then, now in pairs if linked[then, now]}

    def association(self) -> float:
        """Cramér's V squared: 0 if the earlier clusters say nothing of tonight's, 1 if all."""
        rows = self.rows[self.rows.any(axis=1)][:, self.rows.any(axis=0)]
        if min(rows.shape) < 2:
            return 1.0
        chance = np.outer(rows.sum(axis=1), rows.sum(axis=0))
        return float(((rows**2 / chance).sum() - 1) / (min(rows.shape) - 1))

    def mutual_matches(self) -> dict[int, int]:
        """The matches in which each cluster holds most of the other's rows."""
        return {
            now: id_
            for now, id_ in self.best_matches().items()
            if (row := self.rows[self.ids.index(id_)])[now]
            > _MOST * max(self.sizes[now], row.sum())
        }


def assign_ids(k: int, claims: Iterable[dict[int, int]], next_id: int) -> list[int]:
    """An ID for each of k clusters: from the first claim that is still open, or else a new one."""
    ids: dict[int, int] = {}
    for claim in claims:
        for cluster, id_ in claim.items():
            if id_ not in ids.values():
                ids.setdefault(cluster, id_)
        if len(ids) == k:
            break
    born = [cluster for cluster in range(k) if cluster not in ids]
    ids |= {cluster: next_id + number for number, cluster in enumerate(born)}
    return [ids[cluster] for cluster in range(k)]


def events(overlap: Overlap, ids: list[int]) -> list[Event]:
    """One for each group of linked clusters that has changed, so no cluster is in two."""
    links, then, now = overlap.links(), np.array(overlap.ids), np.array(ids)
    for before, after in np.argwhere((then[:, None] == now) & ~links):
        # It kept its place while its members changed, which is no event.
        links[before, :] = links[:, after] = False
        links[before, after] = True
    graph = np.zeros((len(then) + len(now),) * 2, bool)
    graph[: len(then), len(then) :] = links
    count, groups = connected_components(graph, directed=False)
    sides = (
        (sorted(then[own[: len(then)]].tolist()), sorted(now[own[len(then) :]].tolist()))
        for own in (groups == group for group in range(count))
    )
    return [Event(kind=_kind(old, new), before=old, after=new) for old, new in sides if old != new]


def _kind(before: list[int], after: list[int]) -> EventKind:
    if not before or not after:
        return "birth" if after else "death"
    if len(before) == 1 < len(after):
        return "split"
    return "merge" if len(after) == 1 < len(before) else "regrouping"
