"""The kinds of round, each a pass and the merge step after it, and the loops over them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.screen import greatest_slack
from dendroflow.core.tiles import work_columns
from dendroflow.core.trees import (
    all_pairs,
    bounded,
    centroids,
    chains,
    dense,
    graph,
    matrix,
    passes,
    plan,
    prim,
    spanning,
    sparse_centroids,
)
from dendroflow.core.trees.clusters import Clusters, clusters_after
from dendroflow.core.trees.kdtree import KdTree, in_space_order
from dendroflow.core.trees.links import block_bounds
from dendroflow.core.trees.methods import SINGLE, Rule
from dendroflow.core.trees.neighbours import Search, search_all
from dendroflow.core.trees.parallel_chains import Chains, Stepper, new_chains
from dendroflow.core.trees.plane import mean_distance_series
from dendroflow.core.trees.run import TreeBuild, WorkAhead


class _Order(NamedTuple):
    order: Ints


def merge_points(run: TreeBuild, rule: Rule, points: Floats, weights: Floats, wanted: int) -> None:
    """Merges until the first `wanted` merges of the tree are among those made."""
    if rule.method == SINGLE:
        singles = clusters_after(rule, points, weights, run.merges.pairs[:0])
        if plan.spans_on_matrix(singles) and not run.tally["settled"]:
            _matrix_round(run, rule, singles)
        else:
            _span_points(run, rule, singles)
        return
    last = len(points) - 1 if rule.is_reducible else wanted
    round_after = partial(sparse_centroids.round_after, rule, points, weights)
    while (settled := int(run.tally["settled"])) < last:
        rule, clusters = round_after(run.merges.pairs[:settled])
        if rule.needs_matrix:
            _matrix_round(run, rule, clusters)
        elif plan.suits_plain_centres(rule, clusters):
            _centre_round(run, rule, in_space_order(clusters)[1], last, None)
        elif _takes_matrix(run, rule, clusters):
            _matrix_round(run, rule, clusters)
        elif not rule.is_reducible:
            tree, clusters = in_space_order(clusters)
            # Once half of the clusters are gone, it pays to pack the rest anew.
            _centre_round(run, rule, clusters, min(last, settled + len(clusters.rows) // 2), tree)
        elif _chain_round(run, rule, clusters, wanted):
            return


def merge_condensed(
    run: TreeBuild, rule: Rule, given: Floats, weights: Floats, unit: float
) -> None:
    """Builds the tree of a condensed matrix, which is left as it is."""
    count = len(weights)
    if rule.method == SINGLE:
        state = run.keep("round.prim", prim.Prim, lambda: prim.new_prim(count))
        run.merge(partial(prim.span_condensed, given, state, run.merges))
        run.end_round()
        return

    def working_copy() -> matrix.Matrix:
        lines = matrix.new_matrix(count)
        matrix.copy_condensed(rule.method, given, count, dense.padded(0.5 / weights), unit, lines)
        return matrix.Matrix(lines)

    (lines,) = run.keep("round.matrix", matrix.Matrix, working_copy)
    _merge_matrix(run, rule, lines, np.arange(count), weights)


def _chain_round(run: TreeBuild, rule: Rule, clusters: Clusters, wanted: int) -> bool:
    """Returns whether the lowest `wanted` merges of the tree are now known."""
    find: Callable[..., graph.Neighbourhoods]
    if _takes_all_pairs(run, rule, clusters):
        clusters, find = all_pairs.by_size(clusters), passes.over_all_pairs
        columns = work_columns(rule.norm, clusters.points)
        pairs = len(clusters.points) ** 2 / len(clusters.rows) * plan.all_pairs_cost(rule, columns)
        affordable = plan.affordable_length(pairs, columns)
    else:
        tree, clusters = in_space_order(clusters)
        bounds = block_bounds(clusters.starts)
        find = partial(passes.by_tree, tree=tree, bounds=bounds)
        affordable = plan.affordable_by_tree(rule, clusters, tree, bounds)
    length, lengths = plan.list_lengths(clusters, affordable, run.tally)

    def after_pass() -> graph.Graph:
        found = find(run, rule, clusters, lengths)
        return graph.new_graph(rule, clusters, found, plan.measuring_budget(run.swept_pairs))

    state = run.keep("round.graph", graph.Graph, after_pass)
    if plan.suits_parallel_chains(rule, clusters, state) and not state.counters[graph.NEXT_START]:
        many = run.keep("round.chains", Chains, partial(new_chains, state))
        run.merge(partial(Stepper(rule, clusters, state, many, run.threads).step, run.merges))
    scratch = chains.new_scratch(clusters)
    run.merge(partial(chains.follow_chains, rule, clusters, state, scratch, run.merges))
    run.end_round(len(clusters.rows), length)
    heights = run.merges.heights[: run.made]
    return wanted <= run.made and wanted <= np.sum(heights < graph.floor(state) * (1 - 1e-9))


def _takes_matrix(run: TreeBuild, rule: Rule, clusters: Clusters) -> bool:
    """A saved round goes on as it began, whichever release planned it."""
    if run.holds("round."):
        return run.holds("round.matrix")
    return plan.suits_matrix(rule, clusters, run.tally)


def _takes_all_pairs(run: TreeBuild, rule: Rule, clusters: Clusters) -> bool:
    if run.holds("round."):
        return run.holds("round.radii")
    return plan.suits_all_pairs(rule, clusters, run.tally)


def _centre_round(
    run: TreeBuild, rule: Rule, clusters: Clusters, target: int, tree: KdTree | None
) -> None:
    """Merges until `target` merges stand. Given a tree, a pass makes the first searches."""
    count = len(clusters.rows)

    def after_pass() -> centroids.Centroids:
        state = centroids.new_centroids(rule.method, clusters, target)
        if tree is not None:
            lengths, bounds = np.ones(count, np.int64), block_bounds(clusters.starts)
            search = search_all(rule, clusters, tree, lengths, bounds)
            centroids.adopt_nearest(state, *passes.find_lists(run, search, WorkAhead(passes=3.0)))
        return state

    state = run.keep("round.centroids", centroids.Centroids, after_pass)
    run.merge(partial(centroids.merge_centroids, rule.method, state, clusters.rows, run.merges))
    run.end_round(count)


def _matrix_round(run: TreeBuild, rule: Rule, clusters: Clusters) -> None:
    is_exact = run.holds("round.matrix") and not run.holds("round.matrix_of_bounds")
    # Format 2 saved no order beside its matrix, as it always went by size.
    arrange = plan.order_by_size if is_exact else plan.matrix_order
    (order,) = run.keep("round.order", _Order, lambda: _Order(arrange(clusters)))
    clusters = clusters.reordered(order)
    if not is_exact and plan.suits_bounded_matrix(rule, clusters, run.tally):
        _bounded_round(run, rule, clusters)
        return
    if plan.suits_series(rule, clusters):
        members = clusters.points, clusters.shares, clusters.starts
        clusters = clusters._replace(series=mean_distance_series(*members, clusters.centres))
    lines = passes.fill_matrix(run, "round.matrix", rule, clusters)
    _merge_matrix(run, rule, lines, clusters.rows, clusters.weights)


def _bounded_round(run: TreeBuild, rule: Rule, clusters: Clusters) -> None:
    bounding, rounded = passes.screened(rule, clusters)
    lines = passes.fill_matrix(run, "round.matrix_of_bounds", bounding, rounded)
    standing = run.keep("round.dense", dense.Dense, partial(dense.new_dense, clusters.weights))
    state = run.keep(
        "round.bounded", bounded.Bounded, partial(bounded.new_bounded, lines, clusters)
    )
    slack = greatest_slack(rounded.points)
    run.merge(partial(bounded.merge_closest, lines, standing, state, clusters, slack, run.merges))
    run.end_round(len(clusters.rows))


def _merge_matrix(run: TreeBuild, rule: Rule, lines: Floats, rows: Ints, weights: Floats) -> None:
    state = run.keep("round.dense", dense.Dense, lambda: dense.new_dense(weights))
    run.merge(partial(dense.merge_closest, rule.method, lines, state, rows, run.merges))
    run.end_round()


def _span_points(run: TreeBuild, rule: Rule, clusters: Clusters) -> None:
    tree, clusters = in_space_order(clusters)
    count, length = len(clusters.rows), spanning.LIST_LENGTH
    state = run.keep("spanning", spanning.Spanning, lambda: spanning.new_spanning(count))
    exits, node_groups = spanning.new_exits(count), np.empty(len(tree.nodes), np.int64)
    while run.tally["settled"] < count - 1:
        spanning.find_exits(state, exits)
        unproven = partial(spanning.unproven_rows, state, exits, is_first=not run.made)
        rows, caps = run.keep("round.queries", spanning.Queries, unproven)
        if len(rows):
            spanning.label_nodes(tree.nodes, state.components, node_groups)
            slots = np.arange(len(rows) + 1) * length
            bounds = np.append(np.arange(0, len(rows), LANES), len(rows))
            groups = state.components
            search = Search(rule, clusters, tree, groups, node_groups, rows, caps, slots, bounds)
            lists = passes.find_lists(run, search, WorkAhead(passes=2.0))
            state.neighbours[rows] = lists.neighbours.reshape(-1, length)
            state.distances[rows], state.cursors[rows] = lists.distances.reshape(-1, length), 0
        spanning.join_components(state, exits, clusters.rows, run.merges)
        run.end_round()
