"""Runs an MLlib algorithm's fits one at a time. Each is stored as it ends, for a retry to skip."""

import logging
import time
from contextlib import suppress
from itertools import product

import numpy as np
from pyspark.sql import SparkSession

from dendroflow.pipelines.experiment.comparison_settings import SweepConfig
from dendroflow.pipelines.experiment.labels import write_model_labels
from dendroflow.pipelines.experiment.sweeps import Sweep, Trial, kept, read_sweep
from dendroflow.spark.mllib.algorithms import Algorithm, Request, definition
from dendroflow.spark.mllib.budget import FitError, OutOfTime, refusal, time_limit
from dendroflow.spark.mllib.models import Mixture, Model, from_arrays
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.mllib.scores import score_models
from dendroflow.storage.records import LARGE_ROWS, DataSet
from dendroflow.storage.runs import RunFolder

_MOST_TRIES = 2
_WARM_UP_ITERATIONS = 5
_WARM_UP_SECONDS = 3
log = logging.getLogger(__name__)


def run(spark: SparkSession, config: SweepConfig, folder: RunFolder) -> list[Sweep]:
    return [sweep_of(spark, config, folder, dataset) for dataset in folder.datasets()]


def sweep_of(
    spark: SparkSession, config: SweepConfig, folder: RunFolder, dataset: DataSet
) -> Sweep:
    with Points(spark, folder, dataset) as points:
        sweeper = _Sweeper(config, folder, points, dataset.name)
        sweeper.fit_all()
        sweeper.score_all()
    if config.labels:
        write_model_labels(spark, folder, dataset, config.algorithm, sweeper.best_models())
    return sweeper.sweep


def planned(config: SweepConfig, algorithm: Algorithm) -> list[Trial]:
    """Plain fits first, so that none is timed beside the quick ones' cached rows."""
    plain = config.restarts if config.timed or not algorithm.quick else 0
    quick = 0 if not algorithm.quick else 1 if plain else config.restarts
    places = dict.fromkeys(config.over_k() + config.over_limits(config.algorithm))
    return [
        Trial(k=k, iterations=limit, route="plain", start=start)
        for (k, limit), start in product(places, range(plain))
    ] + [
        Trial(k=k, iterations=limit, route="quick", start=start)
        for (k, limit), start in product(config.over_k(), range(quick))
    ]


class _Sweeper:
    def __init__(self, config: SweepConfig, folder: RunFolder, points: Points, name: str) -> None:
        self.config, self.folder, self.points = config, folder, points
        self.algorithm = definition(config.algorithm)
        settings = config.model_dump(mode="json")
        earlier = read_sweep(folder, config.algorithm, name)
        self.sweep = Sweep(
            dataset=name,
            algorithm=config.algorithm,
            title=self.algorithm.title,
            best=self.algorithm.best,
            config=settings,
            trials=(
                earlier.trials
                if earlier and earlier.config == settings
                else planned(config, self.algorithm)
            ),
        )

    def fit_all(self) -> None:
        for trial in self.sweep.trials:
            if trial.state == "running" and trial.tries >= _MOST_TRIES:
                self._give_up(trial, "its job died twice in this fit, perhaps for lack of memory")
            elif trial.state in ("pending", "running"):
                self._try(trial)
            self.sweep.save(self.folder)

    def score_all(self) -> None:
        trials = [each for each in self.sweep.trials if each.state == "success" and not each.scores]
        models = [self._load(trial) for trial in trials]
        for trial, scores in zip(trials, score_models(self.points, models), strict=True):
            trial.scores = scores
        self.sweep.save(self.folder)

    def best_models(self) -> dict[int, Model]:
        best = (kept(self.sweep, k, self.config.iterations) for k in self.config.ks)
        return {trial.k: self._load(trial) for trial in best if trial}

    def _try(self, trial: Trial) -> None:
        config, context = self.config, self.points.context
        seed = (config.seed or 0) + trial.start
        request = Request(trial.k, trial.iterations, seed, config.ks[-1], config.mixture_rows)
        budget = config.budget_seconds, config.budget_gigabytes, context.defaultParallelism
        if reason := refusal(self.algorithm.cost(self.points, request), *budget):
            trial.state, trial.reason = "skipped", reason
            return
        trial.state, trial.tries = "running", trial.tries + 1
        self.sweep.save(self.folder)
        if trial.route == "plain" and config.timed:
            self.points.once("warm", lambda: self._warm_up(request))
        started = time.perf_counter()
        try:
            with time_limit(context, config.budget_seconds):
                model = getattr(self.algorithm, trial.route)(self.points, request)
        except OutOfTime as error:
            self._give_up(trial, str(error))
        except FitError as error:
            trial.state, trial.reason = "failed", str(error)
        else:
            trial.seconds = time.perf_counter() - started
            with self.folder.create(self._model_file(trial)) as file:
                np.savez(file, allow_pickle=False, **model.arrays())
            trial.state = "success"
            trial.fitted_rows = (
                model.sample_rows if isinstance(model, Mixture) else self.points.rows
            )
        self._tell(trial)

    def _warm_up(self, request: Request) -> None:
        """Load the rows and let the JVM compile the algorithm, outside any fit's time."""
        short = request._replace(iterations=min(request.iterations, _WARM_UP_ITERATIONS))
        with suppress(FitError), time_limit(self.points.context, self.config.budget_seconds):
            self.algorithm.plain(self.points, short)
            # After one fit, the next still took twice its time.
            deadline = time.monotonic() + _WARM_UP_SECONDS
            while self.points.rows >= LARGE_ROWS and time.monotonic() < deadline:
                self.algorithm.plain(self.points, short)

    def _give_up(self, trial: Trial, reason: str) -> None:
        """Fail `trial`, and skip the fits that would need at least as much."""
        trial.state, trial.reason = "failed", reason
        for other in self.sweep.trials:
            is_larger = other.k >= trial.k and other.iterations >= trial.iterations
            if is_larger and (other.state, other.route) == ("pending", trial.route):
                other.state, other.reason = "skipped", f"after k = {trial.k}: {reason}"

    def _tell(self, trial: Trial) -> None:
        if trial.route == "plain" or trial.state != "success":
            outcome = trial.reason or f"{trial.seconds:.1f} s"
            limit = f", {trial.iterations} iterations" * (
                trial.iterations != self.config.iterations
            )
            line = f"{self.sweep.dataset}, {self.sweep.title}, k = {trial.k}{limit}: {outcome}"
            log.info(line)
            self.folder.tell(line)

    def _load(self, trial: Trial) -> Model:
        with self.folder.open(self._model_file(trial)) as file, np.load(file) as arrays:
            return from_arrays(arrays)

    def _model_file(self, trial: Trial) -> str:
        name = f"k{trial.k}-i{trial.iterations}-{trial.route}{trial.start}.npz"
        return f"models/{self.sweep.algorithm}/{self.sweep.dataset}/{name}"
