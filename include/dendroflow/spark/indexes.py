"""Validity indexes of a Spark DataFrame, with the definitions and passes of `dendroflow.score`."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from dendroflow.core.indexes.definitions import INDEXES, Facts, index_names
from dendroflow.core.indexes.linear import add_up, linear_facts
from dendroflow.core.indexes.noise import join_scores
from dendroflow.core.indexes.pairs import distance_sums
from dendroflow.core.indexes.partitions import own_weight
from dendroflow.core.indexes.scoring import BUDGET, SAMPLE, needs_of, score, score_table
from dendroflow.core.indexes.silhouette import Estimate, estimate, silhouettes, strides
from dendroflow.core.metrics import metric_name
from dendroflow.core.rows import EUCLIDEAN, MANHATTAN
from dendroflow.spark.labelled import LabelledFrame, noise_shares, without_noise
from dendroflow.spark.runner import SparkRunner

COLLECT_VALUES = 2**25
"""Exact pairwise indexes broadcast the rows, so those must fit on the driver: 256 MB."""
_SAMPLE_CELLS = 2**25
_METRICS = "euclidean", "sqeuclidean", "manhattan", "cosine"


def score_frame(
    frame: DataFrame,
    features: str | Sequence[str],
    partitions: str | Sequence[str],
    indexes: Iterable[str] | str | None = None,
    metric: str = "euclidean",
    *,
    weight: str | None = None,
    truth: str | None = None,
    budget: float = BUDGET,
    sample: int = SAMPLE,
    seed: int = 0,
) -> pd.DataFrame:
    """`dendroflow.score` for columns of a DataFrame. The frame is read several times: cache it.

    Args:
        features: One column of vectors or arrays, or several columns of numbers.
        partitions: Columns of labels. Each gives a row of the result. The number -1 is noise.
        weight: A column of positive weights.
        truth: A column of true labels. Adds `ari` and `nmi`.

    Linear-time indexes and the sampled silhouette never bring the table to the driver.

    Example:
        >>> frame = spark.createDataFrame([(0, 0), (2, 0), (10, 1), (12, 1)], ["x", "k2"])
        >>> score_frame(frame, ["x"], ["k2"], "calinski_harabasz").to_dict()
        {'calinski_harabasz': {'k2': 50.0}}
    """
    if (metric := metric_name(metric)) not in _METRICS:
        raise ValueError(
            f"score_frame takes {', '.join(_METRICS)}: for {metric}, collect the rows and pass "
            "them to score with a SparkRunner"
        )
    names = list(INDEXES) if indexes is None else index_names(indexes)
    shares, tables = noise_shares(frame, partitions, weight), []
    groups = [(frame, [name for name, share in shares.items() if not share])]
    groups += [(without_noise(frame, name), [name]) for name in shares if 0 < shares[name] < 1]
    for rows, columns in groups:
        if columns:
            table = LabelledFrame(rows, features, columns, metric, weight, truth)
            runner = SparkRunner(frame.sparkSession)
            tables.append(_scores(table, names, indexes is not None, budget, sample, seed, runner))
    return join_scores(tables, shares, [*names, "ari", "nmi"] if truth else names, metric)


def _scores(
    table: LabelledFrame,
    names: list[str],
    are_named: bool,
    budget: float,
    sample: int,
    seed: int,
    runner: SparkRunner,
) -> pd.DataFrame:
    metric = table.metric
    pairwise = [name for name in names if not INDEXES[name].is_linear(metric)]
    if pairwise and table.values <= COLLECT_VALUES:
        points, weights, codes = table.collect()
        scores = score(
            points,
            dict(zip(table.names, codes, strict=True)),
            names if are_named else None,
            metric,
            weights=weights,
            budget=budget,
            sample=sample,
            seed=seed,
            runner=runner,
        )
        if table.agreements:
            scores["ari"], scores["nmi"] = np.transpose(table.agreements)
        return scores

    skipped = [name for name in pairwise if name != "silhouette"]
    if skipped and are_named:
        raise ValueError(
            f"{', '.join(skipped)} must compare all pairs of rows, which is limited to"
            f" {COLLECT_VALUES:,} values, and this table has {table.values:,}"
        )
    needs = needs_of(name for name in names if name not in skipped)
    facts = linear_facts(table.blocks, table.counts, needs, metric, table.scale)
    estimates = _add_estimates(table, facts, sample, seed) if "silhouette" in pairwise else []
    named = dict(zip(table.names, facts, strict=True))
    return score_table(named, names, table.agreements, estimates, skipped)


def _add_estimates(
    table: LabelledFrame, facts: list[Facts], size: int, seed: int
) -> list[Estimate]:
    """Draws a sample, and has every block of rows sum its distances to it."""
    steps = [strides(one.sums.weight, size) for one in facts]
    rows, keys = table.draw(steps, seed)
    if len(keys) * sum(table.counts) > _SAMPLE_CELLS:
        raise ValueError(
            f"{sum(table.counts):,} clusters are too many for a sample of {len(keys):,} rows:"
            " score fewer partitions at once, or use the metric sqeuclidean"
        )
    norm = MANHATTAN if table.metric == "manhattan" else EUCLIDEAN
    sums = add_up(table.blocks(partial(distance_sums, rows.points, table.counts, norm)))
    estimates = []
    for one, summed, step, codes in zip(facts, sums, steps, rows.codes, strict=True):
        own, sizes = keys * step[codes] < rows.weights, one.sums.weight
        values = silhouettes(summed, codes, own_weight(rows.weights), sizes)[own]
        estimates.append(estimate(values, rows.weights[own], codes[own], sizes, size))
        one.silhouette = estimates[-1].value
    return estimates
