"""Gathers the candidates on a sample of the rows, measures them, and applies the rule."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.choice import evidence, rule
from dendroflow.core.choice.sample import select_sample
from dendroflow.core.models import ClusterModel, Nearest
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner

MAX_K = 200
GIVEN = "given"
ONE_CLUSTER = "one cluster"


class TooFewRows(ValueError):
    """There are fewer distinct rows than the least k."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    ks: Sequence[int]
    used: Ints
    """Which of the caller's rows the fits label."""
    rows: Floats
    """Those rows, with any blur."""
    fitter: Fitter
    fits: dict[Hashable, Clustering]
    examined: list[rule.Candidate]
    table: pd.DataFrame
    selection: rule.KSelection

    @property
    def winner(self) -> Clustering:
        if self.selection.winner is None:
            labels = np.zeros(len(self.rows), dtype=np.int64)
            return Clustering(ONE_CLUSTER, labels, Nearest.of_centres([self.rows.mean(axis=0)]))
        return self.fits[self.selection.winner.name]

    def model_of(self, fit: Clustering) -> ClusterModel:
        """Labels follow from a row's values alone, so copies of a row share theirs."""
        return fit.model or Nearest(self.rows, fit.labels)

    def is_at_edge(self, k: int) -> bool:
        return len(self.ks) > 1 and (k >= self.ks[-1] or 2 < k <= self.ks[0])


@contextmanager
def repeatably() -> Iterator[None]:
    """Products of this size run faster on one thread, and then repeat to the last bit."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def evaluate_candidates(
    points: Floats,
    ks: Sequence[int],
    given: Mapping[Hashable, Ints],
    *,
    metric: str = "euclidean",
    sample: int,
    seed: int,
    runner: Runner,
    blur: Floats | None = None,
) -> Evaluation:
    """`ks` ascend, and `given` partitions number their clusters from 0.

    `blur` is the standard deviation of the noise to add to each column.
    """
    rng = np.random.default_rng(seed)
    used = select_sample(points, sample, rng, runner)
    rows = points[used.rows]
    places = len(np.unique(rows, axis=0))
    if places < ks[0] and (len(ks) == 1 or places > 1):
        raise TooFewRows(f"k is at least {ks[0]}, but X has only {places} distinct rows")
    noise = 0 if blur is None or not blur.any() else blur * rng.normal(size=rows.shape)
    rows, fitter = rows + noise, Fitter(used.points + noise, seed, runner)
    fits = _gather(fitter, [k for k in ks if 1 < k <= places], given, used.rows)
    if not fits or places == 1:
        table = pd.DataFrame(columns=["algorithm", "k"]).rename_axis("candidate")
        selection = rule.KSelection(None, "no structure", None, np.inf)
        return Evaluation(ks, used.rows, rows, fitter, {}, [], table, selection)
    examined, scores = evidence.examine(fitter, fits, metric)
    selection = rule.decide(examined, must_split=len(ks) == 1 and ks[0] > 1)
    table = _table(examined, fits, scores)
    return Evaluation(ks, used.rows, rows, fitter, fits, examined, table, selection)


def _gather(
    fitter: Fitter, ks: list[int], given: Mapping[Hashable, Ints], rows: Ints
) -> dict[Hashable, Clustering]:
    fits: dict[Hashable, Clustering] = {}
    for algorithm in algorithms_for(Use.CANDIDATE) if ks else ():
        for fit in fitter.fits(algorithm, ks):
            if (k := len(np.unique(fit.labels))) in ks:
                fits.setdefault(f"{algorithm} k={k}", fit)
    for name, labels in given.items():
        if name in fits or name == ONE_CLUSTER:
            raise ValueError(f"the name {name!r} is taken by a built-in candidate")
        if labels.max() >= MAX_K:
            raise ValueError(f"{name!r} has {labels.max() + 1} clusters: the limit is {MAX_K}")
        if np.ptp(labels[rows]):
            fits[name] = Clustering(GIVEN, labels[rows])
    return fits


def _table(
    examined: list[rule.Candidate], fits: dict[Hashable, Clustering], scores: pd.DataFrame
) -> pd.DataFrame:
    columns = {
        "algorithm": [fit.algorithm for fit in fits.values()],
        "k": [one.k for one in examined],
        "valley": [one.valley for one in examined],
        "clearance": [one.clearance for one in examined],
        "icl": [one.icl for one in examined],
    }
    # Cohesion prefers nothing, and here it would not be in the caller's unit.
    table = pd.DataFrame(columns, scores.index).assign(**scores.drop(columns="cohesion"))
    table.attrs["metric"] = scores.attrs["metric"]
    return table
