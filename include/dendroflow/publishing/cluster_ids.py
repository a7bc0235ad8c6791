"""Gives tonight's clusters earlier ones' IDs, and names the births, deaths, splits and merges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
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

    def links(self, present: Floats) -> np.ndarray:
        """Where most of a cluster came from, and where most of one's `present` rows went."""
        came = self.rows > _MOST * self.sizes
        went = self.rows > _MOST * present[:, None]
        return came | (went & (self.rows > _TRACE * self.sizes_before[:, None]))

    def association(self) -> float:
        """Cramér's V squared: 0 if the earlier clusters say nothing of tonight's, 1 if all."""
        rows = self.rows[self.rows.any(axis=1)][:, self.rows.any(axis=0)]
        if min(rows.shape) < 2:
            return 1.0
        chance = np.outer(rows.sum(axis=1), rows.sum(axis=0))
        return float(((rows**2 / chance).sum() - 1) / (min(rows.shape) - 1))


class TreeOverlap(NamedTuple):
    """The overlap of two trees' leaves. `holds` says which of them each cluster holds."""

    leaves: Overlap
    ids: list[int]
    holds_before: np.ndarray
    holds: np.ndarray

    def among(self, ids: Sequence[int], clusters: Sequence[int]) -> Overlap:
        """The overlap of some earlier clusters with some of tonight's."""
        before = self.holds_before[[self.ids.index(each) for each in ids]]
        now, (_, rows, sizes_before, sizes) = self.holds[list(clusters)], self.leaves
        return Overlap(list(ids), before @ rows @ now.T, before @ sizes_before, now @ sizes)

    def best_matches(self, is_mutual: bool = False) -> dict[int, int]:
        """The ID that each linked cluster inherits, on whatever level. The most alike pair first.

        In a mutual match, each cluster holds most of the other's rows.
        """
        _, rows, sizes_before, sizes = overlap = self.among(self.ids, range(len(self.holds)))
        present = self.holds_before @ self.leaves.rows.sum(axis=1)
        inherited = self.holds @ self.leaves.rows.sum(axis=0)
        within_before, within = _within(self.holds_before), _within(self.holds)
        is_linked = overlap.links(present) & _is_its_own(within_before, present)[:, None]
        is_linked &= _is_its_own(within, inherited)
        are_mutual = rows > _MOST * np.maximum(sizes, present[:, None])
        are_divided = np.outer(within_before.any(axis=1), within.any(axis=1))
        jaccard = rows / (sizes_before[:, None] + sizes - rows)
        olds: list[int] = []
        news: list[int] = []
        for then, now in np.argwhere(is_linked)[np.argsort(-jaccard[is_linked], kind="stable")]:
            # An ID passes neither to a part of its cluster nor to a whole that others are part of.
            has_same_parts = (within_before[then, olds] == within[now, news]).all()
            is_free = then not in olds and now not in news
            if is_free and (has_same_parts or (are_mutual & are_divided)[then, now]):
                olds, news = [*olds, then], [*news, now]
        pairs = zip(olds, news, strict=True)
        return {
            int(now): self.ids[then]
            for then, now in pairs
            if are_mutual[then, now] or not is_mutual
        }

    def mutual_matches(self) -> dict[int, int]:
        return self.best_matches(is_mutual=True)


def _within(holds: np.ndarray) -> np.ndarray:
    """Whether a cluster holds another, as (outer, inner)."""
    return (holds.astype(float) @ holds.T == holds.sum(axis=1)) & ~np.eye(len(holds), dtype=bool)


def _is_its_own(within: np.ndarray, shared_rows: Floats) -> np.ndarray:
    """False where one part has all the rows that both nights share: the ID is then that part's."""
    return np.asarray((within * shared_rows).max(axis=1) < shared_rows - 0.5)


def assign_ids(order: list[int], claims: Iterable[dict[int, int]], next_id: int) -> list[int]:
    """Each cluster's ID: from the first claim that is still open, or else a new one, in `order`."""
    ids: dict[int, int] = {}
    for claim in claims:
        for cluster, id_ in claim.items():
            if id_ not in ids.values():
                ids.setdefault(cluster, id_)
        if len(ids) == len(order):
            break
    born = [cluster for cluster in order if cluster not in ids]
    ids |= {cluster: next_id + number for number, cluster in enumerate(born)}
    return [ids[cluster] for cluster in range(len(order))]


def events(overlap: Overlap, ids: list[int]) -> list[Event]:
    """One for each group of linked clusters that has changed, so no cluster is in two."""
    links, then, now = overlap.links(overlap.rows.sum(axis=1)), np.array(overlap.ids), np.array(ids)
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
