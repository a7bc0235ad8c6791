"""Runs an MLlib algorithm's fits one at a time. Each is stored as it ends, for a retry to skip."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from dendroflow.core.models import ClusterModel, Descent, Gaussians, Nearest, from_arrays, to_arrays
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.labels import write_model_labels
from dendroflow.pipelines.experiment.partitions import Experiment, Partitions
from dendroflow.pipelines.experiment.sweeps import Sweep, Trial, best_start, sweep_file
from dendroflow.pipelines.finished import earlier_work
from dendroflow.spark.mllib.algorithm import Request
from dendroflow.spark.mllib.budget import FitError, OutOfTime, refusal, time_limit
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.mllib.scores import score_models
from dendroflow.storage.records import LARGE_ROWS, DataSet

_MOST_TRIES = 2
_WARM_UP_ITERATIONS = 5
_WARM_UP_SECONDS = 3
log = logging.getLogger(__name__)


def by_trials(config: ComparisonConfig, experiment: Experiment, dataset: DataSet) -> Partitions:
    """Stores models and their scores, and so gives no labels."""
    with Points(experiment.folder, dataset) as points:
        trials = _TrialRunner(config, experiment, points, dataset.name)
        trials.fit_all()
        trials.score_all()
    if config.labels:
        write_model_labels(experiment.folder, dataset, experiment.algorithm, trials.best_models())
    return Partitions({}, sum(trial.seconds or 0 for trial in trials.sweep.trials), {})


def read_model(arrays: Mapping[str, Any]) -> ClusterModel:
    """Release 0.2.0 stored MLlib's models in a format of their own, which has a `kind`."""
    match str(arrays.get("kind")):
        case "Centres":
            return Nearest.of_centres(arrays["centres"])
        case "Splits":
            return Descent.of_splits(arrays["centres"], arrays["parents"])
        case "Mixture":
            return Gaussians.of(arrays["weights"], arrays["centres"], arrays["covariances"])
    return from_arrays(arrays)


def _planned(config: ComparisonConfig, algorithm: str, has_quick: bool) -> list[Trial]:
    """Plain fits first, so that none is timed beside the quick ones' cached rows."""
    plain = config.restarts if config.timed or not has_quick else 0
    quick = 0 if not has_quick else 1 if plain else config.restarts
    places = dict.fromkeys(config.over_k() + config.over_limits(algorithm))
    return [
        Trial(k=k, iterations=limit, route="plain", start=start)
        for (k, limit), start in product(places, range(plain))
    ] + [
        Trial(k=k, iterations=limit, route="quick", start=start)
        for (k, limit), start in product(config.over_k(), range(quick))
    ]


class _TrialRunner:
    def __init__(
        self, config: ComparisonConfig, experiment: Experiment, points: Points, dataset: str
    ) -> None:
        self.config, self.folder, self.points = config, experiment.folder, points
        self.algorithm, name = experiment.entry.load()(points), experiment.algorithm
        earlier = earlier_work(self.folder, sweep_file(name, dataset), Sweep, experiment.config)
        self.sweep = earlier or Sweep(
            dataset=dataset,
            algorithm=name,
            title=experiment.entry.title,
            best=self.algorithm.best,
            config=experiment.config,
            trials=_planned(config, name, self.algorithm.has_quick),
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

    def best_models(self) -> dict[int, ClusterModel]:
        best = (best_start(self.sweep, k, self.config.iterations) for k in self.config.ks)
        return {trial.k: self._load(trial) for trial in best if trial}

    def _try(self, trial: Trial) -> None:
        config, context = self.config, self.points.context
        seed = (config.seed or 0) + trial.start
        request = Request(trial.k, trial.iterations, seed, config.ks[-1], config.mixture_rows)
        budget = config.budget_seconds, config.budget_gigabytes, context.defaultParallelism
        if reason := refusal(self.algorithm.cost(request), *budget):
            trial.state, trial.reason = "skipped", reason
            return
        trial.state, trial.tries = "running", trial.tries + 1
        self.sweep.save(self.folder)
        if trial.route == "plain" and config.timed:
            self.points.once("warm", lambda: self._warm_up(request))
        started = time.perf_counter()
        try:
            with time_limit(context, config.budget_seconds):
                model = getattr(self.algorithm, trial.route)(request)
        except OutOfTime as error:
            self._give_up(trial, str(error))
        except FitError as error:
            trial.state, trial.reason = "failed", str(error)
        else:
            trial.seconds = time.perf_counter() - started
            with self.folder.create(self._model_file(trial)) as file:
                np.savez(file, allow_pickle=False, **to_arrays(model))
            trial.state, trial.fitted_rows = "success", self.algorithm.fitted_rows(request)
        self._tell(trial)

    def _warm_up(self, request: Request) -> None:
        """Load the rows and let the JVM compile the algorithm, outside any fit's time."""
        short = request._replace(iterations=min(request.iterations, _WARM_UP_ITERATIONS))
        with suppress(FitError), time_limit(self.points.context, self.config.budget_seconds):
            self.algorithm.plain(short)
            # After one fit, the next still took twice its time.
            deadline = time.monotonic() + _WARM_UP_SECONDS
            while self.points.rows >= LARGE_ROWS and time.monotonic() < deadline:
                self.algorithm.plain(short)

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

    def _load(self, trial: Trial) -> ClusterModel:
        with self.folder.open(self._model_file(trial)) as file, np.load(file) as arrays:
            return read_model(arrays)

    def _model_file(self, trial: Trial) -> str:
        name = f"k{trial.k}-i{trial.iterations}-{trial.route}{trial.start}.npz"
        return f"models/{self.sweep.algorithm}/{self.sweep.dataset}/{name}"
