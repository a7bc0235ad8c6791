"""What an exact tree would cost, told before it starts."""

import math

import numpy as np

from dendroflow.core.metrics import embed
from dendroflow.core.rows import EUCLIDEAN, Floats
from dendroflow.core.trees import plan
from dendroflow.core.trees.clusters import clusters_after
from dendroflow.core.trees.kdtree import in_space_order
from dendroflow.core.trees.links import block_bounds
from dendroflow.core.trees.methods import COMPLETE, SINGLE, Rule, method_name, rule_for
from dendroflow.core.trees.sampling import draw

_SAMPLE_ROWS = 40_000
_MERGE_SECONDS_PER_ROW = 1e-5
ORDINARY_CORE = 3
"""A server's or a laptop's core takes so many times the seconds that the plan counts in."""


def peak_gigabytes(rows: int, columns: int) -> float:
    """An upper estimate of the driver's memory: copies of the rows, and lists or a matrix."""
    return (rows * (56 * columns + 400) + min(6 * rows**2, 1.6e9)) / 1e9 + 0.3


def core_seconds(rows: Floats, method: str, metric: str) -> float:
    """Roughly one core's time. It counts work, so any machine and row order give one figure."""
    distinct = draw(rows, len(rows)).rows
    count, columns = distinct.shape
    points, norm, _ = embed(distinct[:_SAMPLE_ROWS], metric)
    rule = rule_for(method_name(method), norm)
    pairs = count**2 / 2 if count <= plan.MOST_FOR_MATRIX else _pairs(rule, points, count)
    return ORDINARY_CORE * (pairs * plan.pair_seconds(columns) + count * _MERGE_SECONDS_PER_ROW)


def _pairs(rule: Rule, points: Floats, count: int) -> float:
    """The distances in a tree of `count` rows, of which the points are a sample."""
    # How a row's search grows from an eighth of the sample to all of it shows how it will go on.
    few, many = (_pairs_per_row(rule, points[:size]) for size in (len(points) // 8, len(points)))
    growth = min(max(math.log(many / few, 8), 0.0), 1.0)
    one_pass = count * many * (count / len(points)) ** growth
    if rule.method == SINGLE or not rule.is_reducible:
        return one_pass * (5 if rule.method == SINGLE else 2)
    has_series = rule.norm == EUCLIDEAN or rule.method == COMPLETE
    if points.shape[1] == 2 and has_series:
        return one_pass * 10 + 30 * count**1.5
    # Each pass leaves this share of the clusters: more where nothing is pruned, as hubs abound.
    all_pairs, shrink = count**2 * plan.all_pairs_cost(rule, points.shape[1]), 0.55
    if all_pairs < one_pass:
        one_pass, shrink = all_pairs, 0.72
    if not rule.needs_points:
        return one_pass / (1 - shrink**2)
    return one_pass * (1 + math.log(plan.MOST_FOR_MATRIX / count, shrink)) + count**2 / 2


def _pairs_per_row(rule: Rule, points: Floats) -> float:
    singles = clusters_after(rule, points, np.ones(len(points)), np.zeros((0, 2), np.int64))
    tree, singles = in_space_order(singles)
    return plan.trial_pairs(rule, singles, tree, block_bounds(singles.starts))
