"""Runs the passes: for neighbours' lists, by a k-d tree or over all pairs, and for the matrix."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES
from dendroflow.core.rows import EUCLIDEAN, SQUARED, Floats, Ints
from dendroflow.core.screen import Screened, screen_centre, screen_rows
from dendroflow.core.tiles import work_columns
from dendroflow.core.trees import all_pairs, matrix, plan
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.dense import padded
from dendroflow.core.trees.graph import Neighbourhoods
from dendroflow.core.trees.kdtree import KdTree
from dendroflow.core.trees.methods import Rule
from dendroflow.core.trees.neighbours import Lists, Search, list_neighbours, search_all
from dendroflow.core.trees.run import TreeBuild, WorkAhead


class _Radii(NamedTuple):
    radii: Floats


def find_lists(run: TreeBuild, search: Search, ahead: WorkAhead) -> Lists:
    slots, clusters = search.slots[search.bounds], search.clusters
    size = int(slots[-1])
    lists = run.keep("round.lists", Lists, lambda: Lists(np.zeros(size, np.int32), np.zeros(size)))
    points, columns = len(clusters.points), work_columns(search.rule.norm, clusters.points)
    pairs = np.diff(clusters.starts[search.bounds]) * float(points)
    seconds = pairs * plan.pair_seconds(columns) + np.diff(slots) * 3e-8
    for blocks, found in run.sweep(list_neighbours, search, seconds, 12 * np.diff(slots), ahead):
        part = slice(slots[blocks.start], slots[blocks.stop])
        lists.neighbours[part], lists.distances[part] = found
    run.drop("round.lists")
    return lists


def by_tree(
    run: TreeBuild, rule: Rule, clusters: Clusters, lengths: Ints, tree: KdTree, bounds: Ints
) -> Neighbourhoods:
    # Single points rank alike by their squares, which spares a root for every pair.
    skips_roots = rule.norm == EUCLIDEAN and len(clusters.points) == len(clusters.rows)
    ranking = rule._replace(norm=SQUARED) if skips_roots else rule
    search = search_all(ranking, clusters, tree, lengths, bounds)
    lists = find_lists(run, search, plan.work_ahead(rule, clusters))
    if skips_roots:
        np.sqrt(lists.distances, out=lists.distances)
    radii = lists.distances[search.slots[1:] - 1]
    return Neighbourhoods(lists, search.slots, radii, is_exact=True)


def screened(rule: Rule, clusters: Clusters) -> tuple[Rule, Clusters]:
    """With which the same kernels give lower bounds."""
    rows = screen_rows(clusters.points, screen_centre(clusters.points))
    clusters = clusters._replace(points=rows, centres=rows, members=clusters.members[:0])
    return rule._replace(norm=Screened(rule.norm)), clusters


def over_all_pairs(run: TreeBuild, rule: Rule, clusters: Clusters, lengths: Ints) -> Neighbourhoods:
    count, points = len(clusters.rows), len(clusters.points)
    columns = work_columns(rule.norm, clusters.points)
    ahead, is_screened = plan.work_ahead(rule, clusters), plan.suits_screen(rule, columns)
    if is_screened:
        rule, clusters = screened(rule, clusters)
    sweep = all_pairs.new_sweep(rule, clusters, lengths)
    firsts = np.arange(0, count, LANES)

    def sampled() -> _Radii:
        return _Radii(np.concatenate(run.map(all_pairs.sample_radii, sweep, len(firsts))))

    (radii,) = run.keep("round.radii", _Radii, sampled)
    before = clusters.starts[np.append(firsts, count)]
    seconds = np.diff(before) * (points - before[:-1]) * plan.pair_seconds(columns)
    sizes = np.add.reduceat(lengths, firsts) * all_pairs.PAIR.itemsize
    sweep = sweep._replace(radii=padded(radii))
    for _, pairs in run.sweep(all_pairs.near_pairs, sweep, seconds, sizes, ahead):
        run.add("round.pairs", pairs)
    lists, slots = all_pairs.lists_of(run.added("round.pairs"), radii)
    run.drop("round.pairs")
    return Neighbourhoods(lists, slots, radii, is_exact=not is_screened)


def fill_matrix(run: TreeBuild, name: str, rule: Rule, clusters: Clusters) -> Floats:
    count, columns = len(clusters.rows), work_columns(rule.norm, clusters.points)
    (lines,) = run.keep(name, matrix.Matrix, lambda: matrix.Matrix(matrix.new_matrix(count)))
    fill, places, pairs = matrix.plan_fill(rule, clusters)
    sizes = np.diff(places) * lines[0].nbytes
    seconds = pairs * plan.pair_seconds(columns) + sizes * 4e-10
    for strips, filled in run.sweep(matrix.fill_strips, fill, seconds, sizes, WorkAhead()):
        lines[places[strips.start] : places[strips.stop]] = filled
    return lines
