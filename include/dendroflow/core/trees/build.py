"""The public face of the engine: from the caller's input to SciPy's linkage matrix."""

import hashlib
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dendroflow.core.metrics import Embedding, embed, metric_name, reader
from dendroflow.core.precomputed import (
    MAX_PRECOMPUTED_ROWS,
    PRECOMPUTED,
    as_condensed,
    greatest_distance,
    is_precomputed,
    precomputed_rows,
    refuse_distance_matrix,
)
from dendroflow.core.rows import (
    Floats,
    Ints,
    as_weights,
    distinct_rows,
    power_of_two,
)
from dendroflow.core.runner import Runner, Threads
from dendroflow.core.sparse_tiles import SparseNorm
from dendroflow.core.tiles import from_ranking
from dendroflow.core.trees.leaf_order import check_orderable, with_ordered_leaves
from dendroflow.core.trees.merges import level_heights, linkage_matrix
from dendroflow.core.trees.methods import SINGLE, WARD, Rule, check_defined, method_name, rule_for
from dendroflow.core.trees.rounds import merge_condensed, merge_points
from dendroflow.core.trees.run import Checkpoints, Progress, TreeBuild

MAX_ROWS = 100_000_000


class Tree(NamedTuple):
    matrix: Floats
    rows: int
    distinct_rows: int
    passes: int
    resumed_merges: int
    """How many merges came from a checkpoint."""
    pairs: int
    """How many distances the passes took: a measure of work that no machine changes."""


def linkage(
    X: ArrayLike,
    method: str = "average",
    metric: str = "euclidean",
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    stop_at: int = 1,
    runner: Runner | None = None,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Floats:
    """The exact agglomerative clustering of the rows of X, as SciPy's linkage matrix.

    Args:
        X: A table of shape (n, columns), which may be `scipy.sparse`, or distances: a square
            matrix, or a condensed vector.
        method: single (min), complete (max), average (avg), weighted, ward, centroid or median.
        metric: euclidean, sqeuclidean, manhattan, chebyshev, cosine, correlation, hamming,
            jaccard, haversine (of latitude and longitude in radians) or gower (of numbers,
            categories and missing values). Ward, centroid and median take only the first.
            Distances take "precomputed", which a condensed vector can do without.
        optimal_ordering: Swaps branches so that the distances between successive leaves have
            the least sum. Its time grows with up to the cube of the rows.
        weights: Positive numbers, one a row, that act as repeats of the rows.
        stop_at: The number of clusters at which to stop.
        runner: Where passes run. The default is a thread for each core.
        checkpoints: Where to save the state, and to resume from.
        progress: Called often during a long run.

    Returns:
        An array of shape (n - stop_at, 4). Row i merges the clusters in its first two columns
        into cluster n + i, at the height in the third. The fourth counts input rows.

    Example:
        >>> linkage([[0], [1], [5]], "single").tolist()
        [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.0, 3.0]]
    """
    if not is_precomputed(metric):
        refuse_distance_matrix(X)
    return build_tree(
        X,
        method,
        metric,
        optimal_ordering,
        weights=weights,
        stop_at=stop_at,
        runner=runner,
        checkpoints=checkpoints,
        progress=progress,
    ).matrix


def build_tree(
    X: ArrayLike,
    method: str = "average",
    metric: str = "euclidean",
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    stop_at: int = 1,
    runner: Runner | None = None,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Tree:
    """`linkage`, with an account of the work."""
    method = method_name(method)
    metric = PRECOMPUTED if is_precomputed(metric) else metric_name(metric)
    check_defined(method, metric)
    has_distances = metric == PRECOMPUTED or np.ndim(X) == 1
    count = precomputed_rows(np.shape(X)) if has_distances else _table_rows(np.shape(X))
    if not 1 <= operator.index(stop_at) <= max(count, 1):
        raise ValueError(f"stop_at must be from 1 to the {count} rows, not {stop_at}")
    if optimal_ordering:
        check_orderable(count, stop_at)
    start = partial(
        TreeBuild, runner=runner or Threads(), checkpoints=checkpoints, progress=progress
    )

    def embedded() -> Embedding:  # Not kept, as the engine works on a sorted copy.
        return embed(reader(X, metric)(X), metric)

    if has_distances:
        distances, row_weights = as_condensed(X), as_weights(weights, count)
        run, pairs, heights = _of_distances(start, method, distances, row_weights)
    else:
        run, pairs, heights = _of_rows(start, method, embedded, weights, stop_at)
    if not np.isfinite(heights).all():
        raise ValueError("the distances overflow float64: divide the values by a common factor")
    matrix = linkage_matrix(pairs[: count - stop_at], heights[: count - stop_at], count)
    if optimal_ordering:
        threads = runner if isinstance(runner, Threads) else Threads()
        matrix = with_ordered_leaves(matrix, distances if has_distances else embedded(), threads)
    distinct, tally = len(run.merges.heights) + 1, run.tally
    return Tree(
        matrix, count, distinct, int(tally["passes"]), run.resumed_merges, int(tally["pairs"])
    )


def _table_rows(shape: tuple[int, ...]) -> int:
    if shape and shape[0] > MAX_ROWS:
        raise ValueError(f"X has {shape[0]:,} rows: an exact tree takes at most {MAX_ROWS:,}")
    return shape[0] if shape else 0


def _fingerprint(rule: Rule, *arrays: NDArray[Any]) -> bytes:
    if isinstance(rule.norm, SparseNorm):
        arrays += rule.norm.columns, rule.norm.values
        rule = rule._replace(norm=rule.norm.kind)
    digest = hashlib.sha256(repr((tuple(rule), [array.shape for array in arrays])).encode())
    for array in arrays:
        digest.update(array.data)
    return digest.digest()


def _of_distances(
    start: Callable[..., TreeBuild], method: str, distances: Floats, weights: Floats
) -> tuple[TreeBuild, Ints, Floats]:
    rule, greatest = rule_for(method, norm=-1), greatest_distance(distances)
    run = start(
        np.empty((len(weights), 0)), fingerprint=partial(_fingerprint, rule, distances, weights)
    )
    # Squares of distances near 1 neither overflow nor vanish.
    is_squared = rule.method >= WARD
    unit = power_of_two(greatest) if is_squared else 1.0
    if not run.tally["settled"]:
        merge_condensed(run, rule, distances, weights, unit)
    pairs, heights = _in_order(run, rule)
    return run, pairs, np.sqrt(np.maximum(heights, 0.0)) * unit if is_squared else heights


def _of_rows(
    start: Callable[..., TreeBuild],
    method: str,
    embedded: Callable[[], Embedding],
    given_weights: ArrayLike | None,
    stop_at: int,
) -> tuple[TreeBuild, Ints, Floats]:
    points, norm, unit = embedded()
    points, weights, first, inverse = distinct_rows(points, as_weights(given_weights, len(points)))
    rule = rule_for(method, norm)
    if rule.needs_matrix and len(points) > MAX_PRECOMPUTED_ROWS:
        raise ValueError(
            f"{method} linkage of sparse rows needs a matrix of all distances, so it takes at most "
            f"{MAX_PRECOMPUTED_ROWS:,} distinct rows, not {len(points):,}: use ward or average"
        )
    wanted = len(points) - stop_at
    run = start(
        points, fingerprint=partial(_fingerprint, rule, points, weights, np.array([wanted]))
    )
    if wanted > 0:
        merge_points(run, rule, points, weights, wanted)
    pairs, heights = _in_order(run, rule)
    if rule.norm is not norm:
        heights = from_ranking(heights, norm)
    repeats = np.flatnonzero(first[inverse] != np.arange(len(inverse)))
    repeats = repeats[np.argsort(inverse[repeats], kind="stable")]
    pairs = np.concatenate([np.column_stack([repeats, first[inverse[repeats]]]), first[pairs]])
    with np.errstate(over="ignore", invalid="ignore"):
        return run, pairs, np.concatenate([np.zeros(len(repeats)), heights * unit])


def _in_order(run: TreeBuild, rule: Rule) -> tuple[Ints, Floats]:
    pairs, heights = run.merges.pairs[: run.made], run.merges.heights[: run.made].copy()
    if not rule.is_reducible:
        return pairs, heights
    if rule.method != SINGLE:
        level_heights(pairs, heights, np.zeros(len(run.merges.heights) + 1))
    order = np.argsort(heights, kind="stable")
    return pairs.take(order, axis=0), heights[order]
