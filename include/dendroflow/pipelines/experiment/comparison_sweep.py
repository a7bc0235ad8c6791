"""The comparison's stage of one algorithm: each k and iteration limit, on each data set."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.core.indexes.partitions import LabelledRows
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.fitting import fit_datasets
from dendroflow.pipelines.experiment.labels import write_partition_labels
from dendroflow.pipelines.experiment.partitions import Experiment
from dendroflow.pipelines.experiment.sweeps import Cell, Sweep, Trial, cells, read_inputs
from dendroflow.pipelines.experiment.trials import by_trials
from dendroflow.spark.mllib.scores import score_labelled
from dendroflow.spark.session import get_spark
from dendroflow.spark.tree_settings import TreeConfig
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_part, read_partitions
from dendroflow.storage.records import DataSet, Figure, Fit, Outcome
from dendroflow.storage.runs import RunFolder

_MEASURES = ("plain_cohesion", "cohesion", "actual_k", "fitted_rows", "bic")
_INDEXES = ("silhouette", "davies_bouldin", "calinski_harabasz")


def run(algorithm: str, config: ComparisonConfig, folder: RunFolder) -> Outcome:
    experiment = experiment_of(algorithm, config, folder)
    if experiment.entry.takes == "spark":
        fits = fit_datasets(experiment, timed_alone=partial(by_trials, config))
    else:
        fits = fit_datasets(experiment)
        for dataset, fit in zip(folder.datasets(), fits, strict=True):
            _score_partitions(config, experiment, dataset, fit)
    figures = []
    for source in read_inputs(folder):
        for cell in cells(folder, algorithm, source, config.over_k()):
            figures += _figures(cell)
        for cell in cells(folder, algorithm, source, config.over_limits(algorithm)):
            limit = {"index": f"{cell.iterations} iterations"}
            figures += [each.model_copy(update=limit) for each in _figures(cell)[:2]]
    # A summary's size is among the figures, as `fitted_rows`.
    return Outcome(fits=[fit.model_copy(update={"details": {}}) for fit in fits], figures=figures)


def experiment_of(algorithm: str, config: ComparisonConfig, folder: RunFolder) -> Experiment:
    """A tree that would pass the budget is built on a summary of the rows."""
    tree = config.model_dump(include={"linkage", "budget_gigabytes"})
    cores = get_spark().sparkContext.defaultParallelism
    return Experiment(
        algorithm,
        algorithms_for(Use.COMPARISON)[algorithm],
        folder,
        config.model_dump(mode="json") | {"algorithm": algorithm},
        lambda rows: config.ks,
        config.seed or 0,
        TreeConfig.parse(tree | {"budget_core_minutes": config.budget_seconds * cores / 60}),
    )


def _score_partitions(
    config: ComparisonConfig, experiment: Experiment, dataset: DataSet, fit: Fit
) -> None:
    """Store a sweep with a quick trial for each k, among which the fit's time is shared."""
    folder, algorithm, entry = experiment.folder, experiment.algorithm, experiment.entry
    parts, partitions = parts_of(folder, dataset), read_partitions(folder, algorithm, dataset)

    def labelled(numbers: Iterable[int]) -> Iterator[LabelledRows]:
        codes = np.stack(list(read_partitions(folder, algorithm, dataset).values()))
        for number in numbers:
            points = read_part(folder, dataset, parts[number])
            own = codes[:, number * BLOCK_ROWS :][:, : len(points)]
            yield LabelledRows(points, np.ones(len(points)), own)

    context = get_spark().sparkContext
    tasks = context.parallelize(range(len(parts)), min(len(parts), 2 * context.defaultParallelism))
    counts = [int(labels.max()) + 1 for labels in partitions.values()]
    scores = score_labelled(tasks.mapPartitions(labelled), counts)
    rows = fit.details.get("summarised_as") or fit.details.get("fitted_rows", dataset.rows)
    quick = partial(Trial, iterations=config.iterations, route="quick")
    trials = [
        quick(k=k, state="success", seconds=fit.seconds / len(counts), fitted_rows=rows, scores=own)
        for k, own in zip(partitions, scores, strict=True)
    ]
    missed = (k for k in config.ks if k not in partitions)
    trials += [quick(k=k, state="failed", reason=f"it did not make {k} clusters") for k in missed]
    if config.labels:
        write_partition_labels(folder, dataset, algorithm, partitions)
    Sweep(
        dataset=dataset.name,
        algorithm=algorithm,
        title=f"{entry.title} ({config.linkage})" if entry.takes == "tree" else entry.title,
        config=experiment.config,
        trials=trials,
    ).save(folder)


def _figures(cell: Cell) -> list[Figure]:
    """The time first, which carries the state of a fit that gave nothing, and then the scores."""
    time = Figure(
        measure="sweep_seconds" if cell.timed == "sweep" else "train_seconds",
        value=cell.seconds,
        algorithm=cell.algorithm,
        dataset=cell.dataset,
        k=cell.k,
        size=cell.rows,
        state=cell.state,
        error=cell.reason or None,
    )
    scores = (
        {"measure": name, "value": value, "index": cell.metric if name in _INDEXES else ""}
        for name in _MEASURES + _INDEXES
        if (value := getattr(cell, name)) is not None
    )
    return [time, *(time.model_copy(update=score | {"error": None}) for score in scores)]
