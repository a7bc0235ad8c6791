"""`choose_k`: checks the caller's input, and lays out the answer with its evidence."""

import operator
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.choice import evidence
from dendroflow.core.choice.confidence import Recurrence, Resamples
from dendroflow.core.choice.density_rule import Basis, Candidate
from dendroflow.core.choice.evaluation import (
    MAX_K,
    ONE_CLUSTER,
    Evaluation,
    evaluate_candidates,
    repeatably,
)
from dendroflow.core.choice.vectors import VECTOR_KS, WIDE, evaluate_vectors
from dendroflow.core.indexes.partitions import as_partitions
from dendroflow.core.metrics import METRICS, embed, metric_name
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.precomputed import is_precomputed, refuse_distance_matrix
from dendroflow.core.rows import Floats, Ints, as_rows, unit_rows
from dendroflow.core.runner import Threads

MAX_SAMPLE = 50_000
_ROUNDING_NOISE = 16 * np.finfo(float).eps
_ASSIGNED_AT_ONCE = 2**14
_NEEDS_ROWS = 'pass the rows themselves, or use linkage and score with metric="precomputed"'


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen partition, and the evidence for it."""

    k: int
    labels: Ints = field(repr=False)
    """A cluster from 0 to k - 1 for each row, the largest first."""
    winner: Hashable
    """A row of `candidates`, such as "ward k=3", or "one cluster"."""
    algorithm: str | None
    """What made the winner: "given" for one of the caller's, None for one cluster."""
    basis: Basis
    runner_up: Hashable | None
    """The answer with another k that came nearest to winning."""
    margin: float
    """How near it came, in standard errors. Below 0.5 is a close call."""
    at_edge: bool
    """Whether a better k may lie just outside the range."""
    confidence: float
    """From 0 to 1: how well the answer comes back on other rows and seeds, and by other methods."""
    stability: Floats = field(repr=False)
    """For each cluster, from 0 to 1. NaN for a given partition, which cannot be refitted."""
    rows_used: int
    """How many rows the evidence comes from. If fewer than X has, it is an estimate."""
    _tabulate: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """For each candidate: `algorithm`, `k`, the rule's evidence, and its indexes.

        The indexes decide nothing, so they are computed when this or `votes` is first read.
        """
        with repeatably():
            return self._tabulate()

    @cached_property
    def votes(self) -> pd.DataFrame:
        """For each index: the `candidate` that it prefers, its `k`, and the index's `value`."""
        return evidence.votes(self.candidates)


def choose_k(
    X: ArrayLike,
    k: int | str | Iterable[int] | None = None,
    candidates: Mapping[Any, Any] | None = None,
    *,
    metric: str = "euclidean",
    sample: int = 8000,
    resamples: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Choice:
    """Picks the algorithm and the number of clusters together.

    Args:
        X: Shape (n, d). Columns are not rescaled.
        k: The numbers of clusters to try: a range, a list, or both ends as (4, 8) or "4..8".
            The answer is 1 if the rows have no structure, unless a single number pins it.
            By default 2 to 20, and for wide vectors under cosine 2 to 200.
        candidates: Further partitions to consider, {name: n labels}, of any k. A row labelled
            -1 joins the cluster of the nearest other row.
        metric: The metric of the indexes' votes. Under cosine, rows are first given length 1,
            and those of 16 columns or more are judged by the rule for vectors.
        sample: Candidates are fitted and judged on at most this many rows. All get a label.
        resamples: The number of refits behind `stability`. By default 8, and 4 for vectors.
        seed: The same rows and seed give the same partition, in any order of rows.
        threads: By default, every core.

    Example:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(150, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
        >>> choose_k(X, "2..5").k
        3
    """
    if is_precomputed(metric):
        raise ValueError(f"choose_k cannot use precomputed distances: {_NEEDS_ROWS}")
    refuse_distance_matrix(X, _NEEDS_ROWS)
    rows, metric, runner = as_rows(X), metric_name(metric), Threads(threads)
    are_vectors = metric == "cosine" and rows.shape[1] >= WIDE
    default = VECTOR_KS[: max(sample - 1, 1)] if are_vectors else range(2, 21)
    ks = _as_ks(default if k is None else k)
    resamples = (4 if are_vectors else 8) if resamples is None else resamples
    if not ks[-1] <= sample <= MAX_SAMPLE:
        raise ValueError(f"sample is {sample}: it must be from the largest k to {MAX_SAMPLE:,}")
    if not METRICS[metric].has_centroids:
        raise ValueError(f"choose_k needs coordinates, which {metric} lacks: use linkage and score")
    # On the sphere, the indexes vote by the chords between the points.
    points = unit_rows(rows) if are_vectors else _as_points(rows, metric)
    metric = metric.replace("haversine", "euclidean")
    given = as_partitions({} if candidates is None else candidates, len(points))
    given = {name: fill_unlabelled(points, labels) for name, labels in given.items()}
    with repeatably():
        evaluate = (
            evaluate_vectors if are_vectors else partial(evaluate_candidates, may_be_places=True)
        )
        found = evaluate(points, ks, given, sample=sample, seed=seed, runner=runner)
        selection, fit = found.selection, found.winner
        name = selection.winner.name if selection.winner else ONE_CLUSTER
        labels = _by_size(given[name] if name in given else _label_all(found, points, runner))
        count, fit = int(labels.max()) + 1, fit._replace(labels=labels[found.used])
        recurrence = Recurrence(1, np.ones(1))
        if selection.winner:
            recurrence = Resamples(found.fitter, resamples).recurrence(
                fit.labels, fit.algorithm, count
            )
        stability = np.pad(
            recurrence.stability, (0, count - len(recurrence.stability)), constant_values=np.nan
        )
        figure = found.confidence(fit, recurrence)
    unsplit = ONE_CLUSTER if selection.winner else None
    return Choice(
        k=count,
        labels=labels,
        winner=name,
        algorithm=fit.algorithm if selection.winner else None,
        basis=selection.basis,
        runner_up=selection.runner_up.name if selection.runner_up else unsplit,
        margin=selection.margin,
        at_edge=found.is_at_edge(count),
        confidence=figure,
        stability=stability,
        rows_used=len(found.used),
        # No fitter, whose locks would keep an estimator from being copied or saved.
        _tabulate=partial(_table, found.fitter.points, found.fits, found.examined, metric, runner),
    )


def _table(
    points: Floats,
    fits: Mapping[Hashable, Clustering],
    examined: list[Candidate],
    metric: str,
    runner: Threads,
) -> pd.DataFrame:
    if not examined:
        return pd.DataFrame(columns=["algorithm", "k"]).rename_axis("candidate")
    rows = [
        {"algorithm": fits[one.name].algorithm, "k": one.k}
        | {"valley": one.valley, "clearance": one.clearance, "icl": one.icl}
        | {"agreement": one.support.agreement, "dip": one.support.dip, "score": one.support.score}
        for one in examined
    ]
    indexes = evidence.indexes(points, fits, metric, runner)
    table = pd.DataFrame(rows, indexes.index).assign(**indexes)
    table.attrs["metric"] = indexes.attrs["metric"]
    return table


def _as_ks(k: Any) -> list[int]:
    if isinstance(k, str) and (ends := re.fullmatch(r"(\d+)\.\.(\d+)", k)):
        k = int(ends[1]), int(ends[2])
    if isinstance(k, tuple) and len(k) == 2 and all(isinstance(end, Integral) for end in k):
        if k[0] > k[1]:
            raise ValueError(f"k runs from {k[0]} to {k[1]}: give the lower end first")
        k = range(k[0], k[1] + 1)
    if isinstance(k, range) and len(k) > MAX_K:
        raise ValueError(f"k is {k}: the limit is {MAX_K}")
    try:
        ks = sorted({operator.index(one) for one in (k if isinstance(k, Iterable) else [k])})
    except TypeError as error:
        raise TypeError(f"k must be a whole number or a range of them, not {k!r}") from error
    if not ks or ks[0] < 1 or ks[-1] > MAX_K:
        raise ValueError(f"k is {k}: give one or more numbers from 1 to {MAX_K}")
    return ks


def _as_points(rows: Floats, metric: str) -> Floats:
    low, high = rows.min(axis=0), rows.max(axis=0)
    # A mixture reads each column in its own unit, and would find clusters in rounding noise.
    is_flat = high / 2 - low / 2 <= _ROUNDING_NOISE * np.abs(high)
    return embed(np.where(is_flat, high, rows) if is_flat.any() else rows, metric).points


def _label_all(found: Evaluation, points: Floats, runner: Threads) -> Ints:
    blocks = np.array_split(points, -(-len(points) // _ASSIGNED_AT_ONCE))
    predict = found.model_of(found.winner).predict
    return np.concatenate(list(runner.map(operator.call, predict, blocks)))


def _by_size(labels: Ints) -> Ints:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
