"""A data set's partition at each k, by each of the registry's calling conventions."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dendroflow.core.algorithms import AlgorithmEntry
from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.models import ClusterModel, Descent, Nearest
from dendroflow.core.runner import Threads
from dendroflow.core.trees import Checkpoints, Tree, build_tree, cut
from dendroflow.spark.mllib.algorithm import ITERATIONS, Request
from dendroflow.spark.stored_trees import stored_chunks
from dendroflow.spark.summary import micro_cluster_of_each_row
from dendroflow.spark.tree_settings import TreeConfig
from dendroflow.storage.arrays import parts_of, read_part, read_points, write_leaves, write_tree
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.records import LARGE_ROWS, DataSet
from dendroflow.storage.runs import RunFolder


class Experiment(NamedTuple):
    """What the study's or the comparison's settings ask of one algorithm."""

    algorithm: str
    entry: AlgorithmEntry
    folder: RunFolder
    config: dict[str, Any]
    """Work that was finished under other settings is done again."""
    ks: Callable[[int], Sequence[int]]
    """The values of k for a data set of so many rows."""
    seed: int
    tree: TreeConfig
    stop_at: int = 1
    checkpoint_every: int | None = None

    def checkpoints(self, dataset: DataSet) -> str:
        return f"checkpoints/{self.algorithm}/{dataset.name}"


class Partitions(NamedTuple):
    labels: dict[int, np.ndarray]
    seconds: float
    details: dict[str, Any]


def by_tree(experiment: Experiment, dataset: DataSet) -> Partitions:
    """One tree, cut at each k. That of a small data set gets a Spark task's one core."""
    folder, config, stop_at = experiment.folder, experiment.tree, experiment.stop_at
    store = CheckpointFile(folder, experiment.checkpoints(dataset))
    checkpoints = Checkpoints(store, every_merges=experiment.checkpoint_every)
    ks, details = experiment.ks(dataset.rows), dict[str, Any]()
    _load_kernels(config.linkage, config.metric, min(dataset.rows, LARGE_ROWS))
    if dataset.is_large:
        started = time.perf_counter()
        fitted = experiment.entry.load()(folder, dataset, config, checkpoints, stop_at)
        tree, labels = fitted.tree, _cuts(fitted.tree, ks)
        details["distributed"] = fitted.is_distributed
        if fitted.is_summarised:
            chunks = stored_chunks(folder, dataset)
            leaves = micro_cluster_of_each_row(chunks, fitted.leaves, config.metric)
            labels = {k: clusters[leaves] for k, clusters in labels.items()}
            details["summarised_as"] = tree.rows
            write_leaves(folder, dataset, *fitted.leaves)
    else:
        points, started = read_points(folder, dataset), time.perf_counter()
        options: dict[str, Any] = {"stop_at": stop_at, "checkpoints": checkpoints}
        tree = build_tree(points, config.linkage, config.metric, runner=Threads(1), **options)
        labels = _cuts(tree, ks)
    seconds = time.perf_counter() - started
    write_tree(folder, dataset, tree.matrix)
    details |= {"passes": tree.passes, "resumed_merges": tree.resumed_merges}
    if tree.rows == dataset.rows:
        details["distinct_rows"] = tree.distinct_rows
    return Partitions(labels, seconds, details)


@cache
def _load_kernels(linkage: str, metric: str, rows: int) -> None:
    """Keep the loading of compiled code out of the first data set's time."""
    points = np.random.default_rng(0).random((rows, 3))
    cut(build_tree(points, linkage, metric, runner=Threads(1)).matrix, 2)


def _cuts(tree: Tree, ks: Sequence[int]) -> dict[int, np.ndarray]:
    """A summary of few distinct rows may have fewer leaves than k."""
    return {k: cut(tree.matrix, min(k, tree.rows), rows=tree.rows).astype(np.int32) for k in ks}


def by_fitter(experiment: Experiment, dataset: DataSet) -> Partitions:
    """Fitted in memory, on an even sample of a large data set. It may not reach every k."""
    folder, ks, labels = experiment.folder, experiment.ks(dataset.rows), {}
    rows = read_points(folder, dataset, step=-(-dataset.rows // LARGE_ROWS))
    started = time.perf_counter()
    for fit in Fitter(rows, experiment.seed % 2**32, Threads(1)).fits(experiment.algorithm, ks):
        found = fit.labels
        if len(rows) < dataset.rows:
            model, parts = fit.model or Nearest(rows, found), parts_of(folder, dataset)
            found = np.concatenate([model.predict(read_part(folder, dataset, p)) for p in parts])
        clusters, numbered = np.unique(found, return_inverse=True)
        if len(clusters) in ks:
            labels[len(clusters)] = numbered.astype(np.int32)
    if not labels:
        raise ValueError(f"{experiment.entry.title} reached none of the values of k")
    return Partitions(labels, time.perf_counter() - started, {"fitted_rows": len(rows)})


def by_mllib(experiment: Experiment, dataset: DataSet) -> Partitions:
    """Plain fits. A tree of splits is fitted only once, since it holds each smaller k."""
    # Imported late, since the tasks of other algorithms would pay for loading MLlib.
    from dendroflow.spark.mllib.points import Points

    ks, started = experiment.ks(dataset.rows), time.perf_counter()
    with Points(experiment.folder, dataset) as points:
        algorithm = experiment.entry.load()(points)

        def fit(k: int) -> tuple[ClusterModel, np.ndarray]:
            model = algorithm.plain(Request(k, ITERATIONS, experiment.seed, ks[-1]))
            parts = points.map(lambda rows: model.predict(rows).astype(np.int16))
            return model, np.concatenate(parts)

        model, finest = fit(ks[-1])
        if isinstance(model, Descent):
            labels = {k: model.merged(k).astype(np.int16)[finest] for k in ks}
        else:
            labels = {k: fit(k)[1] for k in ks[:-1]} | {ks[-1]: finest}
    seconds = time.perf_counter() - started
    return Partitions(labels, seconds, {"requested_k": ks[-1], "actual_k": len(np.unique(finest))})
