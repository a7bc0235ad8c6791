"""One algorithm at each k and iteration limit, on each data set."""

from dendroflow.pipelines.experiment import tree_trials, trials
from dendroflow.pipelines.experiment.comparison_settings import AHC, SweepConfig
from dendroflow.pipelines.experiment.sweeps import Cell, Sweep, cells, read_inputs
from dendroflow.spark.session import get_spark
from dendroflow.storage.records import Figure, Fit, Outcome
from dendroflow.storage.runs import RunFolder

_MEASURES = ("plain_cohesion", "cohesion", "actual_k", "fitted_rows", "bic")
_INDEXES = ("silhouette", "davies_bouldin", "calinski_harabasz")


def run(config: SweepConfig, folder: RunFolder) -> Outcome:
    spark = get_spark()
    name = config.algorithm
    sweeps = (tree_trials if name == AHC else trials).run(spark, config, folder)
    outcome = Outcome()
    for source, sweep in zip(read_inputs(folder), sweeps, strict=True):
        outcome.fits.append(_fit(sweep, source.rows))
        for cell in cells(folder, name, source, config.over_k()):
            outcome.figures += _figures(cell)
        for cell in cells(folder, name, source, config.over_limits(name)):
            limit = {"index": f"{cell.iterations} iterations"}
            outcome.figures += [each.model_copy(update=limit) for each in _figures(cell)[:2]]
    return outcome


def _fit(sweep: Sweep, rows: int) -> Fit:
    seconds = sum(trial.seconds or 0 for trial in sweep.trials)
    return Fit(algorithm=sweep.algorithm, dataset=sweep.dataset, rows=rows, seconds=seconds)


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
