"""Scores many partitions of a data set at once, in two passes over its rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pyspark import RDD, StorageLevel

from dendroflow.core.indexes.definitions import INDEXES
from dendroflow.core.indexes.linear import Pass, add_up, block_rows, linear_facts
from dendroflow.core.indexes.partitions import LabelledRows, totals
from dendroflow.core.indexes.scoring import needs_of
from dendroflow.core.models import ClusterModel, Gaussians
from dendroflow.core.rows import Floats
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.summary import Rows

SCORES = ("cohesion", "silhouette", "davies_bouldin", "calinski_harabasz")
METRIC = "sqeuclidean"  # As Spark's ClusteringEvaluator has it.


class _Assessed(NamedTuple):
    rows: LabelledRows
    sizes: list[Floats]
    log_likelihoods: list[float]


def score_models(points: Points, models: Sequence[ClusterModel]) -> list[dict[str, float]]:
    """For each model: `actual_k`, the `SCORES` that are defined, and a mixture's `bic`."""
    if not models:
        return []
    shared = points.context.broadcast(models)
    assessed = points.distinct.map(lambda chunk: _assess(shared.value, chunk))
    assessed.persist(StorageLevel.DISK_ONLY)
    try:
        sums = assessed.map(lambda each: (each.sizes, each.log_likelihoods)).collect()
        sizes, likelihoods = (add_up(each) for each in zip(*sums, strict=True))
        # A cluster that got no row does not count.
        numbers = [np.cumsum(each > 0) - 1 for each in sizes]
        labelled = assessed.map(partial(_renumbered, numbers))
        scores = score_labelled(labelled, [int(each[-1]) + 1 for each in numbers])
    finally:
        assessed.unpersist()
        shared.destroy()
    for model, found, size, likelihood in zip(models, scores, sizes, likelihoods, strict=True):
        if isinstance(model, Gaussians):
            found["bic"] = model.bic(likelihood, size.sum())
    return scores


def score_labelled(chunks: RDD[LabelledRows], counts: list[int]) -> list[dict[str, float]]:
    """The scores of partitions with `counts` clusters, none of them empty."""

    def blocks(work: Pass) -> list[list[Any]]:
        return chunks.map(partial(_in_blocks, work, counts)).collect()

    scores = []
    for facts in linear_facts(blocks, counts, needs_of(SCORES), METRIC, 1.0):
        values = {name: INDEXES[name].value(facts) for name in SCORES}
        scores.append({"actual_k": facts.k} | {n: v for n, v in values.items() if np.isfinite(v)})
    return scores


def _assess(models: Sequence[ClusterModel], chunk: Rows) -> _Assessed:
    codes: np.ndarray = np.empty((len(models), len(chunk.points)), np.int32)
    sizes, likelihoods = [], []
    for model, labels in zip(models, codes, strict=True):
        if isinstance(model, Gaussians):
            labels[:], densities = model.predict_with_density(chunk.points)
            likelihoods.append(float(chunk.weights @ densities))
        else:
            labels[:] = model.predict(chunk.points)
            likelihoods.append(np.nan)
        sizes.append(totals(labels, chunk.weights, model.k))
    return _Assessed(LabelledRows(*chunk, codes), sizes, likelihoods)


def _renumbered(numbers: list[np.ndarray], assessed: _Assessed) -> LabelledRows:
    pairs = zip(numbers, assessed.rows.codes, strict=True)
    return assessed.rows._replace(codes=np.stack([new[codes] for new, codes in pairs]))


def _in_blocks(work: Pass, counts: list[int], rows: LabelledRows) -> list[Any]:
    size = 4 * block_rows(rows.points.shape[1], counts)
    starts = range(0, len(rows.points), size)
    return add_up(work(rows.take(slice(start, start + size))) for start in starts)
