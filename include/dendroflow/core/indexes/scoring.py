"""`score`: decides which passes the indexes need, runs them, and lays out the table."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform
from threadpoolctl import ThreadpoolController

from dendroflow.core.indexes.agreement import Agreement, agreement
from dendroflow.core.indexes.connectivity import kept_links
from dendroflow.core.indexes.definitions import INDEXES, SQUARED_METRICS, Facts, Needs, index_names
from dendroflow.core.indexes.linear import Pass, block_rows, linear_facts
from dendroflow.core.indexes.matrix import matrix_facts, needs_coordinates, sizes_alone
from dendroflow.core.indexes.noise import join_scores
from dendroflow.core.indexes.pairs import pair_pass
from dendroflow.core.indexes.partitions import (
    NOISE,
    LabelledRows,
    as_codes,
    as_partitions,
    atoms_of,
)
from dendroflow.core.indexes.silhouette import Estimate, estimate, strides
from dendroflow.core.metrics import METRICS, Embedding, embed, metric_name, reader
from dendroflow.core.precomputed import (
    PRECOMPUTED,
    as_condensed,
    greatest_distance,
    is_precomputed,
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
from dendroflow.core.tiles import Norm, work_columns

BUDGET = 1e12
SAMPLE = 4000
_PAIR_OVERHEAD = 16
"""A pair's square root and sums cost about as much as this many columns."""

_Measured = tuple[list[Facts], list[Estimate], list[str]]
"""Each partition's facts and estimated silhouette, if any, and the indexes that were skipped."""


class _Limits(NamedTuple):
    budget: float
    sample: int
    seed: int


# The passes have their own threads, and BLAS's would compete with them for the cores.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def score(
    X: ArrayLike,
    partitions: Mapping[Any, Any] | pd.DataFrame,
    indexes: Iterable[str] | str | None = None,
    metric: str = "euclidean",
    *,
    weights: ArrayLike | None = None,
    truth: Any = None,
    budget: float = BUDGET,
    sample: int = SAMPLE,
    seed: int = 0,
    runner: Runner | None = None,
) -> pd.DataFrame:
    """Evaluates partitions of the rows of X: a row for each partition, a column for each index.

    Args:
        X: Shape (n, d), dense or sparse, or under "precomputed" a square matrix or condensed
            vector of distances.
        partitions: {name: n labels of any type}. Rows labelled -1 are noise, and are left out.
            If there are any, the column `noise` has their share.
        indexes: Names from `INDEXES`. By default, all that the budget allows.
        metric: Any that `linkage` takes. Hamming, Jaccard, Gower, precomputed distances and
            sparse rows have no centroids, and so give only the pairwise indexes.
        weights: How many copies of itself each row stands for.
        truth: n true labels. Adds the columns `ari` and `nmi`.
        budget: The most work to spend on pairs of distinct rows, as pairs times (d + 16).
            Past it, silhouette is estimated from about `sample` rows, drawn by `seed`, and
            the columns `silhouette_low` and `silhouette_high` hold its 95% interval. The
            other pairwise indexes are then NaN, unless `indexes` names them.
        runner: Where the pairs are computed. By default, on threads.

    The table's `attrs` name the `metric`, and list the indexes `estimated` and `skipped`.

    Example:
        >>> score([[0], [1], [5], [6]], {"pairs": [0, 0, 1, 1]}, "dunn")["dunn"].to_dict()
        {'pairs': 4.0}
    """
    metric = PRECOMPUTED if is_precomputed(metric) else metric_name(metric)
    names = list(INDEXES) if indexes is None else index_names(indexes)
    if not budget >= 0 or sample < 1:
        raise ValueError(f"budget must be at least 0 and sample at least 1, not {budget}, {sample}")
    if metric == PRECOMPUTED:
        points = _as_matrix(X)
        measure = partial(_of_distances, names, indexes is not None)
    else:
        refuse_distance_matrix(X)
        space = embed(reader(X, metric)(X), metric)
        points, limits = space.points, _Limits(budget, sample, seed)
        measure = partial(_of_rows, space, metric, limits, runner, names, indexes is not None)
    weights = as_weights(weights, len(points))
    coded = as_partitions(partitions, len(points))
    if not coded:
        raise ValueError("partitions is empty: give at least one, as in {'k=3': labels}")
    truth = None if truth is None else as_codes(truth, len(points), "truth")

    tables = []
    for kept, group in _by_rows_kept(coded):
        own = points[kept][:, kept] if metric == PRECOMPUTED else points[kept]
        rows = LabelledRows(own, weights[kept], np.stack([coded[name][kept] for name in group]))
        facts, estimates, skipped = measure(rows)
        agreements = (
            [] if truth is None else [agreement(c, truth[kept], rows.weights) for c in rows.codes]
        )
        named = dict(zip(group, facts, strict=True))
        tables.append(score_table(named, names, agreements, estimates, skipped))
    shares = {name: weights[codes == NOISE].sum() / weights.sum() for name, codes in coded.items()}
    return join_scores(tables, shares, names if truth is None else [*names, "ari", "nmi"], metric)


def _by_rows_kept(coded: dict[Hashable, Ints]) -> Iterator[tuple[Any, list[Hashable]]]:
    """Partitions with the same noise rows share their passes."""
    groups: dict[bytes, list[Hashable]] = {}
    for name, codes in coded.items():
        groups.setdefault(np.packbits(codes == NOISE).tobytes(), []).append(name)
    for group in groups.values():
        if (is_kept := coded[group[0]] != NOISE).any():
            yield slice(None) if is_kept.all() else is_kept, group  # A slice copies nothing.


def _as_matrix(X: ArrayLike) -> Floats:
    """In a unit that keeps sums finite. No index of distances alone depends on it."""
    condensed = as_condensed(X)
    unit, matrix = power_of_two(greatest_distance(condensed)), squareform(condensed)
    return np.divide(matrix, unit, out=matrix)


def _lacking_centroids(names: list[str], are_named: bool, source: str) -> list[str]:
    skipped = [name for name in names if needs_coordinates(name)]
    if skipped and are_named:
        raise ValueError(
            f"{', '.join(skipped)} cannot be computed from {source}, which give no centroids"
        )
    return skipped


def _of_distances(names: list[str], are_named: bool, rows: LabelledRows) -> _Measured:
    skipped = _lacking_centroids(names, are_named, "precomputed distances")
    return matrix_facts(rows, needs_of(names)), [], skipped


def _of_rows(
    space: Embedding,
    metric: str,
    limits: _Limits,
    runner: Runner | None,
    names: list[str],
    are_named: bool,
    rows: LabelledRows,
) -> _Measured:
    (budget, sample, seed), columns = limits, work_columns(space.norm, space.points)
    is_sparse = isinstance(space.norm, SparseNorm)
    has_centroids, skipped = METRICS[metric].has_centroids and not is_sparse, []
    if has_centroids:
        pairwise = [name for name in names if not INDEXES[name].is_linear(metric)]
    else:
        source = "sparse rows" if is_sparse else f"{metric} distances"
        skipped = _lacking_centroids(names, are_named, source)
        pairwise = [name for name in names if name not in skipped]
    if pairwise:
        rows = _collapse(rows)
    affordable = len(rows.points) ** 2 / 2 * (columns + _PAIR_OVERHEAD) <= budget
    skipped += [] if affordable or are_named else [n for n in pairwise if n != "silhouette"]
    needs = from_pairs = needs_of(name for name in names if name not in skipped)

    if has_centroids:
        facts = _linear_facts(rows, needs, metric, space.unit, runner)
        if metric in SQUARED_METRICS:
            from_pairs &= ~(Needs.SILHOUETTES | Needs.PAIR_SUMS)
    else:
        facts = [sizes_alone(rows.weights, codes, metric) for codes in rows.codes]
    runner = runner or Threads()
    estimates = []
    if from_pairs & (Needs.PAIR_SUMS | Needs.EXTREMES) or (
        affordable and Needs.SILHOUETTES in from_pairs
    ):
        _add_pairs(facts, rows, space.norm, runner)
    elif Needs.SILHOUETTES in from_pairs:
        estimates = _add_estimates(facts, rows, space.norm, runner, sample, seed)
    if Needs.LINKS in needs:
        for one, shares in zip(facts, kept_links(rows, space.norm, runner), strict=True):
            one.kept_links = shares
    return facts, estimates, skipped


def _linear_facts(
    rows: LabelledRows, needs: Needs, metric: str, unit: float, runner: Runner | None
) -> list[Facts]:
    counts = (rows.codes.max(axis=1) + 1).tolist()
    blocks = partial(_in_blocks, rows, block_rows(rows.points.shape[1], counts), runner)
    # Cohesion is a squared Euclidean length under every metric.
    scale = float(np.sqrt(unit)) if metric == "sqeuclidean" else unit
    return linear_facts(
        blocks, counts, needs, metric, 1.0 if METRICS[metric].is_spherical else scale
    )


def needs_of(names: Iterable[str]) -> Needs:
    return reduce(or_, (INDEXES[name].needs for name in names), Needs.SUMS)


def score_table(
    facts: Mapping[Any, Facts],
    names: list[str],
    agreements: Sequence[Agreement] = (),
    estimates: Sequence[Estimate] = (),
    skipped: Sequence[str] = (),
) -> pd.DataFrame:
    columns: dict[str, Any] = {
        name: [np.nan if name in skipped else INDEXES[name].value(one) for one in facts.values()]
        for name in names
    }
    if estimates:
        undefined = np.isnan(columns["silhouette"])
        _, columns["silhouette_low"], columns["silhouette_high"] = np.where(
            undefined, np.nan, np.transpose(estimates)
        )
    if agreements:
        columns["ari"], columns["nmi"] = np.transpose(agreements)
    table = pd.DataFrame(columns, pd.Index(list(facts), name="partition", tupleize_cols=False))
    table.attrs = {
        "metric": next(iter(facts.values())).metric,
        "estimated": ["silhouette"] if estimates else [],
        "skipped": list(skipped),
    }
    return table


def _collapse(rows: LabelledRows) -> LabelledRows:
    """Merges copies of a row that no partition separates, and sorts into the canonical order."""
    keys = np.column_stack([rows.points, atoms_of(rows.codes)])
    distinct = distinct_rows(keys, rows.weights)
    if rows.weights.min() < 1:  # Such a row is less than one copy, so it cannot be merged.
        return rows.take(np.argsort(distinct.inverse, kind="stable"))
    return rows.take(distinct.first)._replace(weights=distinct.weights)


def _in_blocks(
    rows: LabelledRows, size: int, runner: Runner | None, work: Pass
) -> Iterator[list[Any]]:
    # Shipping rows that are already here would cost more than these passes do.
    threads = runner if isinstance(runner, Threads) else Threads()
    blocks = [slice(start, start + size) for start in range(0, len(rows.points), size)]
    return threads.map(lambda shared, block: work(shared.take(block)), rows, blocks)


def _add_pairs(facts: list[Facts], rows: LabelledRows, norm: Norm, runner: Runner) -> None:
    for one, pairs in zip(facts, pair_pass(rows, norm, runner), strict=True):
        one.silhouette = float(rows.weights @ pairs.silhouettes) / one.n
        one.pair_sums, one.gap, one.diameter = pairs.sums, pairs.gap, pairs.diameter


def _add_estimates(
    facts: list[Facts], rows: LabelledRows, norm: Norm, runner: Runner, size: int, seed: int
) -> list[Estimate]:
    # Partitions share the rows' random keys, and so most of their samples.
    random_keys = np.random.default_rng(seed).random(len(rows.weights))
    drawn = [
        random_keys * strides(one.sums.weight, size)[codes] < rows.weights
        for one, codes in zip(facts, rows.codes, strict=True)
    ]
    visit = np.flatnonzero(np.any(drawn, axis=0))
    found = pair_pass(rows, norm, runner, visit)
    estimates = []
    for one, pairs, own, codes in zip(facts, found, drawn, rows.codes, strict=True):
        values = pairs.silhouettes[own[visit]]
        estimates.append(estimate(values, rows.weights[own], codes[own], one.sums.weight, size))
        one.silhouette = estimates[-1].value
    return estimates
