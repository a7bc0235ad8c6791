"""Fits an algorithm on each data set at each k: the work of both the study and the comparison.

Each data set is stored and marked with its time as it ends, so that a retry skips it.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.partitions import (
    Experiment,
    Partitions,
    by_fitter,
    by_mllib,
    by_tree,
)
from dendroflow.pipelines.finished import WorkRecord, earlier_work
from dendroflow.spark.tasks import by_size, spread
from dendroflow.storage.arrays import write_partitions
from dendroflow.storage.records import DataSet, Fit

# A small fit of MLlib's is some 80 one-task jobs in a row, and mostly waits for Spark's scheduler.
CONCURRENT_FITS = 4
_BY_CONVENTION = {"tree": by_tree, "fitter": by_fitter, "spark": by_mllib}
log = logging.getLogger(__name__)

Partitioner = Callable[[Experiment, DataSet], Partitions]


class _FinishedFit(WorkRecord):
    fit: Fit


def fit_datasets(experiment: Experiment, timed_alone: Partitioner | None = None) -> list[Fit]:
    """Small data sets run side by side, unless `timed_alone` is to fit one after another."""
    datasets, takes = experiment.folder.datasets(), experiment.entry.takes
    pending = [dataset for dataset in datasets if not _finished(experiment, dataset)]
    log.info("%s: %d of %d data sets to fit", experiment.algorithm, len(pending), len(datasets))
    fit = partial(_fit, experiment, timed_alone or _BY_CONVENTION[takes])
    side_by_side, in_turn = ([], pending) if timed_alone else by_size(pending)
    if takes == "spark" and side_by_side:
        # Sizes take turns, so that the JVM's warming up does not count against one of them.
        side_by_side.sort(key=lambda dataset: dataset.dimensions)
        by_mllib(experiment._replace(ks=lambda rows: [2], seed=0), side_by_side[0])
        with ThreadPoolExecutor(CONCURRENT_FITS) as pool:
            list(pool.map(fit, side_by_side))
    else:
        spread(fit, side_by_side)
    for dataset in in_turn:
        fit(dataset)
    return [found for dataset in datasets if (found := _finished(experiment, dataset))]


def _fit(experiment: Experiment, partitioner: Partitioner, dataset: DataSet) -> None:
    folder, algorithm = experiment.folder, experiment.algorithm
    try:
        labels, seconds, details = partitioner(experiment, dataset)
    except ValueError as error:
        raise InputError(f"{dataset.name}: {error}") from error
    if labels:
        write_partitions(folder, algorithm, dataset, labels)
    fit = Fit(
        algorithm=algorithm,
        dataset=dataset.name,
        rows=dataset.rows,
        seconds=seconds,
        details=details,
    )
    mark = _FinishedFit(fit=fit, config=experiment.config)
    folder.write_text(_mark_file(experiment, dataset), mark.model_dump_json())
    folder.remove(experiment.checkpoints(dataset))


def _finished(experiment: Experiment, dataset: DataSet) -> Fit | None:
    name = _mark_file(experiment, dataset)
    mark = earlier_work(experiment.folder, name, _FinishedFit, experiment.config)
    return mark.fit if mark else None


def _mark_file(experiment: Experiment, dataset: DataSet) -> str:
    return f"fits/{experiment.algorithm}/{dataset.name}.json"
