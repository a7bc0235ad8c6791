"""Our AHC beside MLlib's algorithms: one tree a data set, cut at each k."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pyspark.sql import SparkSession

from dendroflow.core.indexes.partitions import LabelledRows
from dendroflow.core.trees import linkage
from dendroflow.pipelines.experiment import ahc
from dendroflow.pipelines.experiment.comparison_settings import AHC, SweepConfig
from dendroflow.pipelines.experiment.labels import write_labels
from dendroflow.pipelines.experiment.sweeps import Sweep, Trial
from dendroflow.spark.mllib.scores import score_labelled
from dendroflow.spark.tree_settings import ClusteringConfig
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_part, read_partitions
from dendroflow.storage.records import DataSet, Fit
from dendroflow.storage.runs import RunFolder

_WARM_UP_ROWS = 10_000


class _Cuts(ClusteringConfig):
    at: list[int]

    def ks(self, rows: int) -> Sequence[int]:  # type: ignore[override]
        return self.at


def run(spark: SparkSession, config: SweepConfig, folder: RunFolder) -> list[Sweep]:
    """A tree that would pass the budget is built on a summary of the rows."""
    cores = spark.sparkContext.defaultParallelism
    budget = {"budget_core_minutes": config.budget_seconds * cores / 60}
    cuts = _Cuts.parse(
        config.model_dump(include={"linkage", "budget_gigabytes"}) | budget | {"at": config.ks}
    )
    # Compiled code loads outside any tree's time.
    linkage(np.random.default_rng(0).random((_WARM_UP_ROWS, 3)), config.linkage)
    fits = zip(folder.datasets(), ahc.run(cuts, folder).fits, strict=True)
    return [_sweep(spark, config, folder, dataset, fit) for dataset, fit in fits]


def _sweep(
    spark: SparkSession, config: SweepConfig, folder: RunFolder, dataset: DataSet, fit: Fit
) -> Sweep:
    parts, partitions = parts_of(folder, dataset), read_partitions(folder, AHC, dataset)

    def labelled(numbers: Iterable[int]) -> Iterator[LabelledRows]:
        codes = np.stack(list(read_partitions(folder, AHC, dataset).values()))
        for number in numbers:
            points = read_part(folder, dataset, parts[number])
            own = codes[:, number * BLOCK_ROWS :][:, : len(points)]
            yield LabelledRows(points, np.ones(len(points)), own)

    context = spark.sparkContext
    tasks = context.parallelize(range(len(parts)), min(len(parts), 2 * context.defaultParallelism))
    counts = [int(labels.max()) + 1 for labels in partitions.values()]
    trials = [
        Trial(
            k=k,
            iterations=config.iterations,
            route="quick",
            state="success",
            seconds=fit.seconds / len(partitions),
            fitted_rows=fit.details.get("summarised_as", dataset.rows),
            scores=scores,
        )
        for k, scores in zip(
            partitions, score_labelled(tasks.mapPartitions(labelled), counts), strict=True
        )
    ]
    for number in range(len(parts) if config.labels else 0):
        rows = slice(number * BLOCK_ROWS, (number + 1) * BLOCK_ROWS)
        columns = {f"k{k}": labels[rows] for k, labels in partitions.items()}
        write_labels(folder, dataset, AHC, parts[number], columns)
    sweep = Sweep(
        dataset=dataset.name,
        algorithm=AHC,
        title=f"AHC ({config.linkage})",
        config=config.model_dump(mode="json"),
        trials=trials,
    )
    sweep.save(folder)
    return sweep
