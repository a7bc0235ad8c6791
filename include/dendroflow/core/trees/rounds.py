"""The kinds of round, each a pass and the merge step after it, and the loops over them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES
from dendroflow.core.rows import EUCLIDEAN, SQUARED, Floats, Ints
from dendroflow.core.trees import centroids, chains, dense, graph, matrix, plan, prim, spanning
from dendroflow.core.trees.clusters import Clusters, clusters_after
from dendroflow.core.trees.kdtree import KdTree, in_space_order
from dendroflow.core.trees.links import block_bounds
from dendroflow.core.trees.methods import SINGLE, Rule
from dendroflow.core.trees.neighbours import Lists, Search, list_neighbours, search_all
from dendroflow.core.trees.plane import mean_distance_series
from dendroflow.core.trees.run import TreeBuild, WorkAhead


class _Matrix(NamedTuple):
    lines: Floats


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
    while (settled := int(run.tally["settled"])) < last:
        clusters = clusters_after(rule, points, weights, run.merges.pairs[:settled])
        if rule.needs_matrix:
            _matrix_round(run, rule, clusters)
        elif plan.suits_plain_centres(rule, clusters):
            _centre_round(run, rule, in_space_order(clusters)[1], last, None)
        elif plan.suits_matrix(rule, clusters, run.tally):
            _matrix_round(run, rule, clusters)
        else:
            tree, clusters = in_space_order(clusters)
            if not rule.is_reducible:
                # Once half of the clusters are gone, it pays to pack the rest anew.
                _centre_round(
                    run, rule, clusters, min(last, settled + len(clusters.rows) // 2), tree
                )
            elif _chain_round(run, rule, clusters, tree, wanted):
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

    def working_copy() -> _Matrix:
        lines = matrix.new_matrix(count)
        matrix.copy_condensed(rule.method, given, count, dense.padded(0.5 / weights), unit, lines)
        return _Matrix(lines)

    (lines,) = run.keep("round.matrix", _Matrix, working_copy)
    _merge_matrix(run, rule, lines, np.arange(count), weights)


def _find_lists(run: TreeBuild, search: Search, ahead: WorkAhead) -> Lists:
    slots, clusters = search.slots[search.bounds], search.clusters
    size = int(slots[-1])
    lists = run.keep("round.lists", Lists, lambda: Lists(np.zeros(size, np.int32), np.zeros(size)))
    points, columns = clusters.points.shape
    pairs = np.diff(clusters.starts[search.bounds]) * float(points)
    seconds = pairs * plan.pair_seconds(columns) + np.diff(slots) * 3e-8
    for blocks, found in run.sweep(list_neighbours, search, seconds, 12 * np.diff(slots), ahead):
        part = slice(slots[blocks.start], slots[blocks.stop])
        lists.neighbours[part], lists.distances[part] = found
    run.drop("round.lists")
    return lists


def _affordable_length(rule: Rule, clusters: Clusters, tree: KdTree, bounds: Ints) -> int:
    count, (points, columns) = len(clusters.rows), clusters.points.shape
    if plan.affordable_length(points**2 / count, columns) <= plan.SHORTEST_LIST:
        return 0
    return plan.affordable_length(plan.trial_pairs(rule, clusters, tree, bounds), columns)


def _chain_round(run: TreeBuild, rule: Rule, clusters: Clusters, tree: KdTree, wanted: int) -> bool:
    """Returns whether the lowest `wanted` merges of the tree are now known."""
    bounds = block_bounds(clusters.starts)
    affordable = _affordable_length(rule, clusters, tree, bounds)
    length, lengths = plan.list_lengths(clusters, affordable, run.tally)

    def after_pass() -> graph.Graph:
        # Single points rank alike by their squares, which spares a root for every pair.
        skips_roots = rule.norm == EUCLIDEAN and len(clusters.points) == len(clusters.rows)
        ranking = rule._replace(norm=SQUARED) if skips_roots else rule
        search = search_all(ranking, clusters, tree, lengths, bounds)
        lists = _find_lists(run, search, plan.work_ahead(rule, clusters))
        if skips_roots:
            np.sqrt(lists.distances, out=lists.distances)
        budget = plan.measuring_budget(run.swept_pairs)
        return graph.new_graph(rule, clusters, lists, search.slots, budget)

    state = run.keep("round.graph", graph.Graph, after_pass)
    scratch = chains.new_scratch(clusters)
    run.merge(partial(chains.follow_chains, rule, clusters, state, scratch, run.merges))
    run.end_round(len(clusters.rows), length)
    heights = run.merges.heights[: run.made]
    return wanted <= run.made and wanted <= np.sum(heights < graph.floor(state) * (1 - 1e-9))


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
            centroids.adopt_nearest(state, *_find_lists(run, search, WorkAhead(passes=3.0)))
        return state

    state = run.keep("round.centroids", centroids.Centroids, after_pass)
    run.merge(partial(centroids.merge_centroids, rule.method, state, clusters.rows, run.merges))
    run.end_round(count)


def _matrix_round(run: TreeBuild, rule: Rule, clusters: Clusters) -> None:
    # With the largest last, the cost of their distances is spread over all panels.
    clusters = clusters.reordered(np.argsort(np.diff(clusters.starts), kind="stable"))
    count, columns = clusters.centres.shape
    if plan.suits_series(rule, clusters):
        members = clusters.points, clusters.shares, clusters.starts
        clusters = clusters._replace(series=mean_distance_series(*members, clusters.centres))
    (lines,) = run.keep("round.matrix", _Matrix, lambda: _Matrix(matrix.new_matrix(count)))
    fill, places, pairs = matrix.plan_fill(rule, clusters)
    sizes = np.diff(places) * lines[0].nbytes
    seconds = pairs * plan.pair_seconds(columns) + sizes * 4e-10
    for strips, filled in run.sweep(matrix.fill_strips, fill, seconds, sizes, WorkAhead()):
        lines[places[strips.start] : places[strips.stop]] = filled
    _merge_matrix(run, rule, lines, clusters.rows, clusters.weights)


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
            lists = _find_lists(run, search, WorkAhead(passes=2.0))
            state.neighbours[rows] = lists.neighbours.reshape(-1, length)
            state.distances[rows], state.cursors[rows] = lists.distances.reshape(-1, length), 0
        spanning.join_components(state, exits, clusters.rows, run.merges)
        run.end_round()
