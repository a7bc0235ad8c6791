"""Builds the hierarchy around a night's model: from tonight's levels, or from the last night's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dendroflow.core.choice.levels import Level
from dendroflow.core.models import ClusterModel
from dendroflow.core.models.division import Division
from dendroflow.core.models.hierarchy import Hierarchy, Levels
from dendroflow.core.rows import Floats, Ints

_SAME = 0.8
"""Two clusters that share this much of their rows are one, and have the same parts."""


class Earlier(NamedTuple):
    """The last night's hierarchy, and what it makes of tonight's sample."""

    hierarchy: Hierarchy
    leaves: Ints
    is_within: np.ndarray
    """Whether each row lies within its cluster's bounds."""
    keeps_scales: bool


def from_levels(
    model: ClusterModel,
    rows: Floats,
    levels: Sequence[Level],
    recommended: int,
    fit: Callable[[Ints, Floats], Division] = Division.giving,
) -> Hierarchy:
    """`levels` are nested partitions of `rows`, of which `model` gives the recommended one."""
    leaves = levels[recommended].labels
    division = Division.of(model, rows, leaves)
    for level in levels[recommended + 1 :]:
        for leaf in reversed(range(division.leaves)):
            own = leaves == leaf
            labels = np.unique(level.labels[own], return_inverse=True)[1]
            if labels.any():
                division = division.dividing(leaf, fit(labels, rows[own]))
        leaves = np.unique(leaves * len(rows) + level.labels, return_inverse=True)[1]
    examples = np.unique(leaves, return_index=True)[1]
    found = np.array([level.labels[examples] for level in levels])
    figures = (np.array(level.stability, float) for level in levels)
    stability = np.array([each[labels] for each, labels in zip(figures, found, strict=True)])
    confidence = np.array([level.confidence for level in levels])
    return Hierarchy(division, Levels.of(found, stability, confidence, recommended))


def has_same_clusters(earlier: Earlier, labels: Ints) -> bool:
    k = earlier.hierarchy.division.model.k
    return labels.max() + 1 == k and bool(_sources(earlier, labels)[1].all())


def from_earlier(model: ClusterModel, rows: Floats, level: Level, earlier: Earlier) -> Hierarchy:
    """The earlier levels around `model`, which gives `level`.

    A cluster that is as it was keeps its parts. A new one stands alone, on every level.
    """
    before, levels = earlier.hierarchy.division, earlier.hierarchy.levels
    sources, is_same = _sources(earlier, level.labels)
    parts, leaves = {}, []
    for label, source in enumerate(sources):
        own = np.flatnonzero(before.labels == source)
        is_inside = (level.labels == label) & np.isin(earlier.leaves, own)
        present = np.unique(earlier.leaves[is_inside])
        if is_same[label] and len(present) > 1:
            parts[label] = before.parts[source].keeping(np.isin(own, present))
            if not earlier.keeps_scales:
                numbers = np.searchsorted(present, earlier.leaves[is_inside])
                parts[label] = parts[label].refitted(rows[is_inside], numbers)
        leaves.append(present if label in parts else own[:1])
    division = replace(Division.of(model, rows, level.labels), parts=parts)
    levels, labels, at = (
        levels.of_leaves(np.concatenate(leaves)),
        division.labels,
        levels.recommended,
    )
    is_new = ~is_same & (
        np.bincount(level.labels, earlier.is_within) < np.bincount(level.labels) / 2
    )
    stands_alone = np.where(np.arange(len(levels))[:, None] < at, is_new[labels], ~is_same[labels])
    found = np.where(stands_alone, levels.found.max() + 1 + labels, levels.found)
    stability = np.where(stands_alone, np.array(level.stability, float)[labels], levels.stability)
    confidence = levels.confidence.copy()
    if np.isnan(confidence[at]) or not has_same_clusters(earlier, level.labels):
        confidence[at], stability[at] = level.confidence, np.array(level.stability, float)[labels]
    return Hierarchy(division, Levels.of(found, stability, confidence, at).distinct())


def _sources(earlier: Earlier, labels: Ints) -> tuple[Ints, np.ndarray]:
    """The earlier label of most of each cluster's rows, and whether that is the same cluster."""
    before = earlier.hierarchy.division
    cells = np.zeros((2, before.model.k, labels.max() + 1))
    np.add.at(cells, (earlier.is_within.astype(int), before.labels[earlier.leaves], labels), 1)
    within, sources, clusters = cells[1], cells.sum(axis=0).argmax(axis=0), range(cells.shape[2])
    # A new group far away is labelled too, but takes nothing from the cluster that labels it.
    is_whole = within[sources, clusters] >= _SAME * within.sum(axis=1)[sources]
    is_pure = cells.sum(axis=0).max(axis=0) >= _SAME * np.bincount(labels)
    is_largest = within.argmax(axis=1)[sources] == clusters
    return sources, is_whole & is_pure & is_largest
