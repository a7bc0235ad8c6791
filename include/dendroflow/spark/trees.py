"""The tree of one large data set: exact or summarised by its cost, on threads or on the cluster."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from dendroflow.core.runner import Threads
from dendroflow.core.trees import Checkpoints, Progress, Tree, build_tree
from dendroflow.core.trees.cost import core_seconds, peak_gigabytes
from dendroflow.spark.session import has_cluster, spark_runner
from dendroflow.spark.summary import Rows, summarise
from dendroflow.spark.tree_settings import TreeConfig

if TYPE_CHECKING:
    from pyspark import RDD

# Below this, the jobs and their traffic take longer than the cluster saves.
DISTRIBUTE_FROM_CORE_SECONDS = 30
PROGRESS_SECONDS = 10


class TreeInput(NamedTuple):
    """A data set, as Spark's tasks see it and as the driver would."""

    rows: int
    columns: int
    chunks: Callable[[], "RDD[Rows]"]
    load: Callable[[], Rows]


class FittedTree(NamedTuple):
    tree: Tree
    leaves: Rows
    """What `load` gave, or else the micro-clusters."""
    is_summarised: bool
    is_distributed: bool


def fit_tree(
    source: TreeInput,
    config: TreeConfig,
    checkpoints: Checkpoints | None,
    log: Callable[[str], None],
    stop_at: int = 1,
) -> FittedTree:
    """`log` is given the estimate, and a long run's progress."""
    leaves, seconds = _exact_leaves(source, config, log)
    is_summarised = leaves is None
    if leaves is None:
        leaves = summarise(source.chunks(), source.rows, config.metric, config.micro_clusters)
        seconds = core_seconds(leaves.points, config.linkage, config.metric)
    is_long = has_cluster() and seconds >= DISTRIBUTE_FROM_CORE_SECONDS
    is_distributed = is_long if config.distributed is None else config.distributed
    tree = build_tree(
        leaves.points,
        config.linkage,
        config.metric,
        weights=leaves.weights,
        stop_at=min(stop_at, len(leaves.points)),
        runner=spark_runner() if is_distributed else Threads(),
        checkpoints=checkpoints,
        progress=_throttled(log),
    )
    return FittedTree(tree, leaves, is_summarised, is_distributed)


def _exact_leaves(
    source: TreeInput, config: TreeConfig, log: Callable[[str], None]
) -> tuple[Rows | None, float]:
    """The rows and the cost of their tree, or no rows if that is past the budget."""
    can_shrink = source.rows > config.micro_clusters
    fallback = f"past the budget, so it is summarised as {config.micro_clusters:,} micro-clusters"
    gigabytes = peak_gigabytes(source.rows, source.columns)
    if can_shrink and gigabytes > config.budget_gigabytes:
        log(f"an exact tree needs up to {gigabytes:.1f} GB: {fallback}")
        return None, 0.0
    rows = source.load()
    seconds = core_seconds(rows.points, config.linkage, config.metric)
    cost = f"an exact tree takes about {seconds / 60:.1f} core-minutes and up to {gigabytes:.1f} GB"
    if can_shrink and seconds > 60 * config.budget_core_minutes:
        log(f"{cost}: {fallback}")
        return None, seconds
    log(cost)
    return rows, seconds


def _throttled(log: Callable[[str], None]) -> Callable[[Progress], None]:
    last = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal last
        if time.monotonic() - last >= PROGRESS_SECONDS:
            last = time.monotonic()
            log(str(progress))

    return report
