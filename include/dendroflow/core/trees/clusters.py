"""The clusters that stand at the start of a round, derived from the merges alone."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import kernel
from dendroflow.core.rows import SQUARED, Floats, Ints
from dendroflow.core.tiles import row_distance
from dendroflow.core.trees.methods import COMPLETE, MEDIAN, WARD, WEIGHTED, Rule
from dendroflow.core.trees.plane import NO_SERIES, hull_corners


class Clusters(NamedTuple):
    rows: Ints
    """The row that stands for each cluster."""
    weights: Floats
    centres: Floats
    terms: Floats
    """See `from_centres`."""
    starts: Ints
    """Cluster c holds points[starts[c]:starts[c + 1]]: its centre, where that is enough."""
    points: Floats
    shares: Floats
    """How much each point counts in its cluster. A cluster's shares add up to 1."""
    members: Ints
    """The row that each point is. Empty where the points are centres."""
    series: Floats = NO_SERIES
    """Each cluster's `mean_distance_series`, where that saves work."""

    def reordered(self, order: Ints) -> "Clusters":
        """These clusters, in this order."""
        rows, weights, terms = self.rows[order], self.weights[order], self.terms[order]
        centres = self.centres.take(order, axis=0)
        if len(self.points) == len(self.rows):
            members = self.members[order] if len(self.members) else self.members
            starts, shares = self.starts[: len(order) + 1], self.shares[: len(order)]
            return Clusters(rows, weights, centres, terms, starts, centres, shares, members)
        sizes = np.diff(self.starts)[order]
        starts = offsets(sizes)
        places = np.repeat(self.starts[order] - starts[:-1], sizes) + np.arange(starts[-1])
        points, shares = self.points.take(places, axis=0), self.shares[places]
        return Clusters(rows, weights, centres, terms, starts, points, shares, self.members[places])


def offsets(lengths: Ints) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def clusters_after(rule: Rule, points: Floats, weights: Floats, pairs: Ints) -> Clusters:
    count = len(points) - len(pairs)
    rows, centres, spreads = np.arange(len(points)), points, np.zeros(count)
    starts, shares, members = np.arange(count + 1), np.ones(count), rows
    if len(pairs):
        owners, depths = rows.copy(), np.zeros(len(points), np.int64)
        _trace_owners(pairs, owners, depths)
        is_standing = owners == rows
        rows, labels = rows[is_standing], (np.cumsum(is_standing) - 1)[owners]
        totals = np.bincount(labels, weights).astype(np.float64, copy=False)
        halved = rule.method in (WEIGHTED, MEDIAN)
        row_shares = np.ldexp(1.0, -depths) if halved else weights / totals[labels]
        weights, centres = totals, np.zeros((count, points.shape[1]))
        _find_centres(points, row_shares, labels, rows, centres)
        if rule.norm == SQUARED and rule.method < WARD:
            _find_spreads(points, row_shares, labels, centres, spreads)
        if rule.needs_points:
            members = np.argsort(labels, kind="stable")
            starts, shares = offsets(np.bincount(labels)), row_shares[members]
            points = points.take(members, axis=0)
            if rule.method == COMPLETE and points.shape[1] == 2 and rule.is_convex:
                corners, starts = hull_corners(points, starts)
                points, shares, members = points[corners], shares[corners], members[corners]
        else:
            points, members = centres, rows[:0]
    terms = 0.5 / weights if rule.method == WARD else spreads
    return Clusters(rows, weights, centres, terms, starts, points, shares, members)


@kernel
def _trace_owners(pairs: Ints, owners: Ints, depths: Ints) -> None:
    for at in range(len(pairs) - 1, -1, -1):
        a, b = pairs[at, 0], pairs[at, 1]
        owners[a] = owners[b]
        depths[a] = depths[b] = depths[b] + 1


@kernel
def _find_centres(
    points: Floats, shares: Floats, labels: Ints, rows: Ints, centres: Floats
) -> None:
    # Sums of offsets from a member keep the digits of a tight cluster far from the origin.
    for row in range(len(points)):
        point, origin, centre = points[row], points[rows[labels[row]]], centres[labels[row]]
        for column in range(len(point)):
            centre[column] += shares[row] * (point[column] - origin[column])
    for cluster in range(len(rows)):
        for column in range(points.shape[1]):
            centres[cluster, column] += points[rows[cluster], column]


@kernel
def _find_spreads(
    points: Floats, shares: Floats, labels: Ints, centres: Floats, spreads: Floats
) -> None:
    for row, label in enumerate(labels):
        spreads[label] += shares[row] * row_distance(points[row], centres[label], SQUARED)
