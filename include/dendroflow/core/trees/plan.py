"""Chooses the next round from the state of a build.

These figures steer speed, and which of several tied pairs merges first. They are constants, not
measurements, so that every machine builds the same tree.
"""

import math

import numpy as np

from dendroflow.core import screen
from dendroflow.core.rows import EUCLIDEAN, SQUARED, Ints
from dendroflow.core.sparse_tiles import SparseNorm
from dendroflow.core.tiles import work_columns
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.graph import Graph
from dendroflow.core.trees.kdtree import KdTree, in_space_order
from dendroflow.core.trees.links import block_bounds
from dendroflow.core.trees.methods import COMPLETE, WEIGHTED, Rule
from dendroflow.core.trees.neighbours import list_neighbours, search_all
from dendroflow.core.trees.run import WorkAhead

FEWEST_FOR_LISTS = 400
MOST_FOR_MATRIX = 16_000  # 1 GB.
SHORTEST_LIST = 16
_MOST_FOR_SINGLE_MATRIX = 1200
_MOST_FOR_CACHED_MATRIX = 2000
FEWEST_SECONDS_FOR_ALL_PAIRS = 0.03
FEWEST_ENTRIES_FOR_THREADS = 400_000
_FEW_COLUMNS = 8
_FEWEST_BOUNDED_COLUMNS = 48
_FEWEST_FOR_TRIAL = 2000
_TRIAL_BLOCKS = 9
_LONGEST_LIST = 2048
_MOST_LIST_ENTRIES = 32_000_000  # 1.2 GB.
_LIST_ENTRY_SECONDS = 1.5e-6
_MATRIX_ENTRY_SECONDS = 7e-9
# Many cores can share the passes over a large table, but the driver alone takes in the matrix.
_ROWS_WORTH_SHARING = 100_000
_SHARED_MATRIX_ENTRY_SECONDS = 60e-9


def pair_seconds(columns: int) -> float:
    """Roughly what one distance takes on a fast core with AVX-512."""
    return (columns + 10) * 1.6e-11


def suits_plain_centres(rule: Rule, clusters: Clusters) -> bool:
    """Whether searching among the centres, with no pass at all, is quickest."""
    count, columns = clusters.centres.shape
    has_centres = rule.norm == SQUARED and not rule.needs_points
    return has_centres and columns <= 5 and count * columns**2 <= 25_000


def spans_on_matrix(clusters: Clusters) -> bool:
    """Whether single linkage is quickest on a matrix, which takes each distance only once."""
    count, columns = clusters.centres.shape
    return count <= _MOST_FOR_SINGLE_MATRIX and columns > 32


def suits_series(rule: Rule, clusters: Clusters) -> bool:
    points, columns = clusters.points.shape
    return rule.norm == EUCLIDEAN and columns == 2 and points > 16 * len(clusters.rows)


def suits_matrix(rule: Rule, clusters: Clusters, tally: np.void) -> bool:
    """Whether one more round on lists would cost more than it takes off the matrix."""
    count, columns = len(clusters.rows), work_columns(rule.norm, clusters.points)
    if not FEWEST_FOR_LISTS < count <= MOST_FOR_MATRIX:
        return count <= FEWEST_FOR_LISTS
    if suits_series(rule, clusters):
        # Series cost points * clusters, and the pairs too near for them points² / clusters.
        return count <= 6 * math.sqrt(len(clusters.points))
    if tally["passes"]:
        shrink = count / tally["last_clusters"]
        pairs = tally["last_pairs"] * (1.0 if rule.needs_points else shrink**2)
    else:
        shrink, pairs = min(0.6, 0.04 * columns), count**2 / 2 * min(1.0, columns / 40)
        if _is_worth_all_pairs(rule, clusters):
            pairs = min(pairs, count**2 * all_pairs_cost(rule, columns))
    fill = 0.0 if rule.needs_points else pair_seconds(columns)
    is_light = not rule.needs_points and _is_worth_all_pairs(rule, clusters)
    lists = 5e-6 if is_light else max(1e-5, 4e-7 * tally["last_length"])
    is_shared = len(clusters.points) > _ROWS_WORTH_SHARING
    entry = _SHARED_MATRIX_ENTRY_SECONDS if is_shared else _MATRIX_ENTRY_SECONDS
    saved = count**2 * (1 - shrink**2) / 2 * (entry + fill)
    return bool(saved < pairs * pair_seconds(columns) / 2 + count * (2e-6 + shrink * lists))


def order_by_size(clusters: Clusters) -> Ints:
    """With the largest last, the cost of their distances is spread over all panels."""
    return np.argsort(np.diff(clusters.starts), kind="stable")


def matrix_order(clusters: Clusters) -> Ints:
    """Central clusters merge first, and a merge reads least memory where few clusters follow."""
    if len(clusters.rows) <= _MOST_FOR_CACHED_MATRIX:
        return order_by_size(clusters)
    offsets = clusters.centres - screen.screen_centre(clusters.centres)
    return np.lexsort((-np.square(offsets, out=offsets).sum(axis=1), np.diff(clusters.starts)))


def suits_screen(rule: Rule, columns: int) -> bool:
    return rule.norm in (SQUARED, EUCLIDEAN) and columns <= screen.MAX_COLUMNS


def suits_bounded_matrix(rule: Rule, clusters: Clusters, tally: np.void) -> bool:
    """Whether screening saves more than it takes to look up the members of each merge."""
    count, (points, columns) = len(clusters.rows), clusters.points.shape
    has_given_up = tally["last_clusters"] and not tally["last_length"]
    if rule.method != COMPLETE or has_given_up or not suits_screen(rule, columns):
        return False
    is_long = points**2 * pair_seconds(columns) >= 10 * FEWEST_SECONDS_FOR_ALL_PAIRS
    return is_long and columns >= _FEWEST_BOUNDED_COLUMNS and points**2 * columns > 600 * count**2


def all_pairs_cost(rule: Rule, columns: int) -> float:
    """Of a pass over all pairs and its sample, as a share of a search that skips nothing."""
    return 0.6 / (screen.SPEED if suits_screen(rule, columns) else 1)


def _is_narrow(rule: Rule, clusters: Clusters) -> bool:
    """Then boxes prune well, and measuring is too cheap to share between threads."""
    return clusters.points.shape[1] <= _FEW_COLUMNS and isinstance(rule.norm, int)


def _is_worth_all_pairs(rule: Rule, clusters: Clusters) -> bool:
    points, columns = len(clusters.points), work_columns(rule.norm, clusters.points)
    is_long = points**2 * pair_seconds(columns) >= FEWEST_SECONDS_FOR_ALL_PAIRS
    return rule.is_reducible and is_long and not _is_narrow(rule, clusters)


def suits_all_pairs(rule: Rule, clusters: Clusters, tally: np.void) -> bool:
    """Whether a k-d tree would skip too little, by a trial on some of the clusters."""
    count, columns = clusters.centres.shape
    # Ties, or distances too fine for float32, can leave the lists of all pairs empty.
    has_stalled = tally["passes"] and count > 0.98 * tally["last_clusters"]
    if has_stalled or not _is_worth_all_pairs(rule, clusters):
        return False
    step = min(max(count // _FEWEST_FOR_TRIAL, 1), 8)
    tree, some = in_space_order(clusters.reordered(np.arange(0, count, step)))
    pairs = trial_pairs(rule, some, tree, block_bounds(some.starts)) * len(some.rows)
    # All the clusters lie closer together, and so skip more.
    return bool(pairs / len(some.points) ** 2 > min(2 * all_pairs_cost(rule, columns), 0.8))


def trial_pairs(rule: Rule, clusters: Clusters, tree: KdTree, bounds: Ints) -> float:
    """The distances that a pass takes for a cluster. Only a trial can tell how many it skips."""
    search = search_all(rule, clusters, tree, np.full(len(clusters.rows), SHORTEST_LIST), bounds)
    blocks = (np.arange(_TRIAL_BLOCKS) * 2 + 1) * (len(bounds) - 1) // (2 * _TRIAL_BLOCKS)
    pairs = [list_neighbours(search, range(block, block + 1))[1] for block in blocks]
    return float(np.median(pairs / np.diff(bounds)[blocks]))


def affordable_length(pairs_per_cluster: float, columns: int) -> int:
    """The length at which a list costs as much to work through as to find."""
    return int(pairs_per_cluster * pair_seconds(columns) / _LIST_ENTRY_SECONDS)


def affordable_by_tree(rule: Rule, clusters: Clusters, tree: KdTree, bounds: Ints) -> int:
    count, points = len(clusters.rows), len(clusters.points)
    columns = work_columns(rule.norm, clusters.points)
    if affordable_length(points**2 / count, columns) <= SHORTEST_LIST:
        return 0
    return affordable_length(trial_pairs(rule, clusters, tree, bounds), columns)


def list_lengths(clusters: Clusters, affordable: int, tally: np.void) -> tuple[int, Ints]:
    """The usual length of this round's lists, and each cluster's."""
    count, points = len(clusters.rows), len(clusters.points)
    # Lists grow after a round that merged few clusters, and without end if rounds stall.
    doubled, before = 2 * int(tally["last_length"]), tally["last_clusters"]
    grown = doubled if count > 0.85 * before else min(doubled, 64) if count > 0.4 * before else 0
    length = min(max(affordable, grown), _MOST_LIST_ENTRIES // count)
    length = min(max(length, SHORTEST_LIST), _LONGEST_LIST)
    # A cluster that takes in one neighbour after another needs a list to match.
    multiples = np.maximum(1, np.diff(clusters.starts) * count // (4 * points))
    return length, np.minimum(multiples * length, min(_LONGEST_LIST, count - 1))


def suits_parallel_chains(rule: Rule, clusters: Clusters, graph: Graph) -> bool:
    """Threads cannot share weighted linkage's shares, nor a sparse norm's scratch space."""
    can_share = rule.method != WEIGHTED and not isinstance(rule.norm, SparseNorm)
    is_long = len(graph.pool) >= FEWEST_ENTRIES_FOR_THREADS
    return can_share and is_long and not _is_narrow(rule, clusters)


def measuring_budget(pass_pairs: int) -> int:
    """The pairs of points that a merge step may take on one thread: the next pass has them all."""
    return pass_pairs // 8


def work_ahead(rule: Rule, clusters: Clusters) -> WorkAhead:
    """What is likely to follow a pass: each leaves about a third of the clusters."""
    if not rule.needs_points:
        return WorkAhead(passes=0.5)
    passes = math.log(max(1.0, len(clusters.rows) / MOST_FOR_MATRIX), 3)
    is_plane = clusters.points.shape[1] == 2
    return WorkAhead(passes + 2) if is_plane else WorkAhead(passes, len(clusters.points) ** 2 / 2)
