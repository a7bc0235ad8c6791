"""Scores every partition, lets each index and `choose_k` choose a k, and counts the hits."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dendroflow.core.choice import choose_k
from dendroflow.core.choice.evaluation import MAX_K, TooFewRows
from dendroflow.core.indexes import INDEXES, agreement, best_partition, score
from dendroflow.core.runner import Threads
from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.study_settings import StudyConfig, fit_stages
from dendroflow.spark.indexes import COLLECT_VALUES, score_frame
from dendroflow.spark.session import default_runner
from dendroflow.spark.stored_frames import partitioned_frame
from dendroflow.spark.tasks import by_size, spread
from dendroflow.storage.arrays import (
    NOISE,
    read_partitions,
    read_points,
    read_references,
    write_columns,
)
from dendroflow.storage.records import CHOOSE_K, DataSet, Hits, Outcome
from dendroflow.storage.runs import CHOICES, HITS, SCORES, RunFolder

PAPER_INDEXES = ("silhouette", "dunn_average", "bd_silhouette", "bd_dunn", "davies_bouldin")
CHOOSING_INDEXES = tuple(
    name for name in dict.fromkeys([*PAPER_INDEXES, *INDEXES]) if INDEXES[name].best
)

_Scored = tuple[pd.DataFrame, pd.DataFrame]


def run(config: StudyConfig, folder: RunFolder) -> Outcome:
    fits = [fit for stage in fit_stages() for fit in folder.result(stage).fits]
    algorithms = list(dict.fromkeys(fit.algorithm for fit in fits))
    evaluate = partial(_evaluate, config, folder, algorithms)
    small, large = by_size(folder.datasets())
    evaluations = spread(evaluate, small) + [evaluate(dataset) for dataset in large]

    scores, choices = (
        pd.concat(each, ignore_index=True) for each in zip(*evaluations, strict=True)
    )
    hits = _count_hits(choices)
    write_columns(folder, SCORES, scores)
    write_columns(folder, CHOICES, choices)
    folder.write_text(HITS, hits.to_csv(index=False))
    return Outcome(hits=[Hits.model_validate(row) for row in hits.to_dict("records")])


def _evaluate(
    config: StudyConfig, folder: RunFolder, algorithms: list[str], dataset: DataSet
) -> _Scored:
    """One data set's scores (a row a partition) and choices (a row an algorithm and index).

    For a small data set this runs in a Spark task, which has one core.
    """
    partitions: dict[Hashable, np.ndarray] = {
        (algorithm, k): labels
        for algorithm in algorithms
        for k, labels in read_partitions(folder, algorithm, dataset).items()
    }
    # Of a table too large for the driver, `choose_k` gets every step-th row.
    step = -(-dataset.rows * len(dataset.columns) // COLLECT_VALUES) if dataset.is_large else 1
    points = read_points(folder, dataset, step)
    try:
        if step > 1:
            frame, names = partitioned_frame(folder, dataset, algorithms)
            values = score_frame(frame, dataset.columns, names, metric=config.index_metric)
        else:
            runner = default_runner() if dataset.is_large else Threads(1)
            values = score(points, partitions, metric=config.index_metric, runner=runner)
    except ValueError as error:
        raise InputError(f"{dataset.name}: {error}") from error
    scores = values.reset_index(drop=True)
    scores[["algorithm", "k"]] = pd.DataFrame(list(partitions))
    scores["actual_k"] = [len(pd.unique(labels)) for labels in partitions.values()]

    references, labels = read_references(folder, dataset), list(partitions.values())
    judged: dict[Any, dict[str, Any]] = {None: _judge(None, dataset, references)}
    choices = []
    for algorithm, own in scores.groupby("algorithm", sort=False):
        for index in CHOOSING_INDEXES:
            place: Any = best_partition(own, index)
            if place not in judged:
                judged[place] = _judge(labels[place], dataset, references)
            choices.append({"algorithm": algorithm, "index": index} | judged[place])
    chosen = _choose(points, config, dataset)
    verdict = _judge(chosen, dataset, references[:, ::step])
    choices.append({"algorithm": CHOOSE_K, "index": CHOOSE_K} | verdict)

    about = {"dataset": dataset.name, "true_k": dataset.true_k, "dimensions": dataset.dimensions}
    return (
        scores.assign(dataset=dataset.name, metric=values.attrs["metric"]),
        pd.DataFrame([about | each for each in choices]).astype({"chosen_k": "Int64"}),
    )


def _choose(points: np.ndarray, config: StudyConfig, dataset: DataSet) -> np.ndarray | None:
    """The labels of `choose_k`, or None where it can make none of the values of k."""
    ks = [k for k in config.ks(dataset.rows) if k <= MAX_K]
    metric = "cosine" if config.metric == "cosine" else "euclidean"
    threads = None if dataset.is_large else 1
    try:
        choice = choose_k(points, ks, metric=metric, resamples=0, threads=threads) if ks else None
    except TooFewRows:
        return None
    return choice.labels if choice else None


def _judge(labels: np.ndarray | None, dataset: DataSet, references: np.ndarray) -> dict[str, Any]:
    """A hit is the k of any reference. ARI is against the best one, without its noise."""
    if labels is None:
        return {"chosen_k": None, "hit": False, "ari": 0.0}
    k = len(pd.unique(labels))
    ari = max(agreement(labels[truth != NOISE], truth[truth != NOISE]).ari for truth in references)
    return {"chosen_k": k, "hit": k in (dataset.true_k, *dataset.other_ks), "ari": ari}


def _count_hits(choices: pd.DataFrame) -> pd.DataFrame:
    in_order = {
        name: pd.CategoricalDtype(choices[name].unique()) for name in ("algorithm", "index")
    }
    groups = choices.astype(in_order).groupby(["algorithm", "index", "true_k"], observed=True)
    return groups["hit"].agg(hits="sum", datasets="size").reset_index()
