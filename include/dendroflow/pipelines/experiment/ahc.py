"""Agglomerative clustering: each data set's tree, cut at each k."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from dendroflow.core.runner import Threads
from dendroflow.core.trees import Checkpoints, Tree, build_tree, cut
from dendroflow.errors import InputError
from dendroflow.pipelines.finished import FinishedFits, checkpoint_folder
from dendroflow.spark.session import get_spark
from dendroflow.spark.stored_trees import fit_stored_tree, stored_chunks
from dendroflow.spark.summary import micro_cluster_of_each_row
from dendroflow.spark.tasks import by_size, spread
from dendroflow.spark.tree_settings import ClusteringConfig
from dendroflow.storage.arrays import (
    read_points,
    write_leaves,
    write_partitions,
    write_tree,
)
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.records import DataSet, Fit, Outcome
from dendroflow.storage.runs import RunFolder

ALGORITHM = "ahc"


def run(config: ClusteringConfig, folder: RunFolder) -> Outcome:
    spark = get_spark()
    finished = FinishedFits(folder, ALGORITHM, config)
    small, large = by_size(finished.pending())
    spread(spark, lambda dataset: finished.add(_fit_small(config, folder, dataset)), small)
    for dataset in large:
        finished.add(_fit_large(spark, config, folder, dataset))
    return Outcome(fits=finished.fits())


def _fit_small(config: ClusteringConfig, folder: RunFolder, dataset: DataSet) -> Fit:
    """Runs in a Spark task, which has one core."""
    _load_kernels(config.linkage, config.metric)
    points = read_points(folder, dataset)
    started = time.perf_counter()
    with _blaming(dataset):
        tree = build_tree(
            points,
            config.linkage,
            config.metric,
            stop_at=config.stop_at,
            runner=Threads(1),
            checkpoints=_checkpoints(config, folder, dataset),
        )
    return _store(folder, dataset, tree, _cuts(config, dataset, tree), started)


def _fit_large(
    spark: SparkSession, config: ClusteringConfig, folder: RunFolder, dataset: DataSet
) -> Fit:
    started = time.perf_counter()
    with _blaming(dataset):
        checkpoints = _checkpoints(config, folder, dataset)
        fitted = fit_stored_tree(folder, dataset, config, checkpoints, config.stop_at)
    cuts, details = _cuts(config, dataset, fitted.tree), {}
    if fitted.is_summarised:
        chunks = stored_chunks(folder, dataset)
        leaves = micro_cluster_of_each_row(chunks, fitted.leaves, config.metric)
        cuts = {k: labels[leaves] for k, labels in cuts.items()}
        details["summarised_as"] = fitted.tree.rows
        write_leaves(folder, dataset, *fitted.leaves)
    return _store(
        folder, dataset, fitted.tree, cuts, started, distributed=fitted.is_distributed, **details
    )


@contextmanager
def _blaming(dataset: DataSet) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{dataset.name}: {error}") from error


def _checkpoints(config: ClusteringConfig, folder: RunFolder, dataset: DataSet) -> Checkpoints:
    store = CheckpointFile(folder, checkpoint_folder(ALGORITHM, dataset.name))
    return Checkpoints(store, every_merges=config.checkpoint_every)


def _cuts(config: ClusteringConfig, dataset: DataSet, tree: Tree) -> dict[int, np.ndarray]:
    """A summary of few distinct rows may have fewer leaves than k."""
    return {
        k: cut(tree.matrix, min(k, tree.rows), rows=tree.rows).astype(np.int32)
        for k in config.ks(dataset.rows)
    }


def _store(
    folder: RunFolder,
    dataset: DataSet,
    tree: Tree,
    cuts: dict[int, np.ndarray],
    started: float,
    **details: Any,
) -> Fit:
    seconds = time.perf_counter() - started
    write_tree(folder, dataset, tree.matrix)
    write_partitions(folder, ALGORITHM, dataset, cuts)
    details |= {"passes": tree.passes, "resumed_merges": tree.resumed_merges}
    if tree.rows == dataset.rows:
        details["distinct_rows"] = tree.distinct_rows
    return Fit(
        algorithm=ALGORITHM,
        dataset=dataset.name,
        rows=dataset.rows,
        seconds=seconds,
        details=details,
    )


@cache
def _load_kernels(linkage: str, metric: str) -> None:
    """Keep the loading of compiled code out of the first data set's time."""
    points = np.random.default_rng(0).random((50, 3))
    cut(build_tree(points, linkage, metric, runner=Threads(1)).matrix, 2)
