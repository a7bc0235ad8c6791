"""The tree of one large data set in a run's folder."""

import logging
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.core.trees import Checkpoints
from dendroflow.spark.session import get_spark
from dendroflow.spark.summary import Rows
from dendroflow.spark.tree_settings import TreeConfig
from dendroflow.spark.trees import FittedTree, TreeInput, fit_tree
from dendroflow.storage.arrays import parts_of, read_part, read_points
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder

if TYPE_CHECKING:
    from pyspark import RDD

log = logging.getLogger(__name__)


def fit_stored_tree(
    folder: RunFolder,
    dataset: DataSet,
    config: TreeConfig,
    checkpoints: Checkpoints | None,
    stop_at: int = 1,
) -> FittedTree:
    """Runs on the driver, which hands passes to its threads or to the cluster."""

    def tell(line: str) -> None:
        log.info("%s: %s", dataset.name, line)
        folder.tell(f"{dataset.name}: {line}")

    def load() -> Rows:
        return _unweighted(read_points(folder, dataset))

    chunks = partial(stored_chunks, folder, dataset)
    source = TreeInput(dataset.rows, len(dataset.columns), chunks, load)
    return fit_tree(source, config, checkpoints, tell, stop_at)


def stored_chunks(folder: RunFolder, dataset: DataSet) -> "RDD[Rows]":
    context, parts = get_spark().sparkContext, parts_of(folder, dataset)
    tasks = context.parallelize(parts, min(len(parts), 4 * context.defaultParallelism))
    return tasks.map(partial(read_part, folder, dataset)).map(_unweighted)


def _unweighted(points: Floats) -> Rows:
    return Rows(points, np.ones(len(points)))
