"""Measures every candidate, for the rule and for the reader."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.mixtures import best_by_icl, rescaling, single_cluster_icl
from dendroflow.core.choice.rule import Candidate, clearances
from dendroflow.core.choice.valleys import BoundaryScorer, dips, is_straight
from dendroflow.core.indexes import INDEXES, best_partition, score
from dendroflow.core.link_densities import COUNTS
from dendroflow.core.rows import Floats, Ints

_RESAMPLED_SHARE = 0.8


def examine(
    fitter: Fitter, fits: dict[Hashable, Clustering], metric: str
) -> tuple[list[Candidate], pd.DataFrame]:
    """The candidates, and a table of their indexes. Equal partitions are measured once."""
    codes = {name: pd.factorize(fit.labels)[0].astype(np.int64) for name, fit in fits.items()}
    firsts: dict[bytes, Hashable] = {}
    same_as = {name: firsts.setdefault(labels.tobytes(), name) for name, labels in codes.items()}
    distinct = {name: codes[name] for name in firsts.values()}
    scores = score(fitter.points, distinct, list(INDEXES), metric, runner=fitter.runner)
    places = {name: place for place, name in enumerate(distinct)}
    scores = scores.iloc[[places[first] for first in same_as.values()]]
    scores.index = pd.Index(list(fits), name="candidate", tupleize_cols=False)

    scorer = BoundaryScorer(fitter.links)
    boundaries = {name: scorer.boundaries(labels) for name, labels in distinct.items()}
    best = best_by_icl(fits.values())
    single = single_cluster_icl(fitter, best) if best else np.nan
    cleared = clearances([boundaries[same_as[name]] for name in fits], is_straight(fitter.points))
    candidates, kept_links = [], scores["connectivity"]
    for (name, fit), clearance, kept in zip(fits.items(), cleared, kept_links, strict=True):
        sizes, bounds = np.bincount(codes[name]), boundaries[same_as[name]]
        its_dips = None
        if fit is best:
            its_dips = dips(fitter.once(rescaling)(fitter.points), codes[name], bounds.pairs)
        share, depth = sizes.max() / sizes.sum(), bounds.depth.min()
        candidates.append(
            Candidate(name, len(sizes), share, depth, clearance, kept, fit.icl - single, its_dips)
        )
    return candidates, scores


def votes(table: pd.DataFrame) -> pd.DataFrame:
    """The candidate that each index prefers."""
    places = table.reset_index()
    rows = {
        index: (*places.loc[place, ["candidate", "k"]], places.loc[place, index])
        for index in INDEXES
        if index in places and (place := best_partition(places, index)) is not None
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["candidate", "k", "value"])


def stability(fitter: Fitter, algorithm: str, labels: Ints, k: int, resamples: int) -> Floats:
    """Each cluster's mean Jaccard overlap with its best match, in refits on 80% of the rows."""
    rng = np.random.default_rng(fitter.seed)
    size = int(np.ceil(_RESAMPLED_SHARE * len(labels)))
    # A density tree reads only one size of ball.
    counts = np.atleast_1d(ALGORITHMS[algorithm].options.get("ball_rows", COUNTS))
    summed, trials = np.zeros(k), np.zeros(k)
    for _ in range(resamples if size >= k else 0):
        rows = np.sort(rng.choice(len(labels), size, replace=False))
        refit = Fitter(fitter.points[rows], fitter.seed, fitter.runner, counts).fit(algorithm, k)
        trials += np.bincount(labels[rows], minlength=k) > 0
        if refit:
            shared = np.bincount(labels[rows] * k + refit.labels, minlength=k * k).reshape(k, k)
            either = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
            summed += (shared / np.maximum(either, 1)).max(axis=1)
    return np.divide(summed, trials, out=np.full(k, np.nan), where=trials > 0)
