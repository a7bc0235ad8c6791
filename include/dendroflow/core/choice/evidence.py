"""Measures every candidate, for the rule and for the reader."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.mixtures import best_by_icl, rescaling, single_cluster_icl
from dendroflow.core.choice.agreement import Ensemble
from dendroflow.core.choice.density_rule import Candidate, clearances
from dendroflow.core.choice.dips import linking_dips
from dendroflow.core.choice.valleys import BoundaryScorer, is_straight
from dendroflow.core.indexes import INDEXES, best_partition, score
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner


def examine(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], ensemble: Ensemble
) -> list[Candidate]:
    candidates = [
        Candidate.of(name, fit.labels, support)
        for (name, fit), support in zip(
            fits.items(), ensemble.supports([*fits.values()]), strict=True
        )
    ]
    return _with_densities(fitter, fits, candidates) if fitter.has_densities else candidates


def _with_densities(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], candidates: list[Candidate]
) -> list[Candidate]:
    distinct, places = _distinct(fits)
    scorer = BoundaryScorer(fitter.links)
    measured = list(fitter.runner.map(BoundaryScorer.boundaries, scorer, distinct))
    rows = fitter.points[:, fitter.measured]
    cleared = clearances([measured[place] for place in places], is_straight(rows))
    best = best_by_icl(fits.values())
    single = single_cluster_icl(fitter, best) if best else np.nan
    separated = {at: distinct[at] for at, each in zip(places, cleared, strict=True) if each > 0}
    kept = (
        score(rows, separated, "connectivity", runner=fitter.runner)["connectivity"]
        if separated
        else {}
    )

    def completed(one: Candidate, place: int, clearance: float) -> Candidate:
        fit, (pairs, depths, _) = fits[one.name], measured[place]
        if fit is best:
            rescaled = fitter.once(rescaling)(fitter.points)
            one = one._replace(dips=linking_dips(rescaled, distinct[place], pairs))
        return one._replace(
            valley=depths.min(),
            clearance=clearance,
            connectivity=kept.get(place, np.nan),
            icl=fit.icl - single,
        )

    return list(map(completed, candidates, places, cleared))


def indexes(
    points: Floats, fits: Mapping[Hashable, Clustering], metric: str, runner: Runner
) -> pd.DataFrame:
    distinct, places = _distinct(fits)
    scores = score(points, dict(enumerate(distinct)), list(INDEXES), metric, runner=runner)
    # Cohesion prefers nothing, and here it would not be in the caller's unit.
    scores = scores.iloc[places].drop(columns="cohesion")
    scores.index = pd.Index(list(fits), name="candidate", tupleize_cols=False)
    return scores


def votes(table: pd.DataFrame) -> pd.DataFrame:
    """The candidate that each index prefers."""
    places = table.reset_index()
    rows = {
        index: (*places.loc[place, ["candidate", "k"]], places.loc[place, index])
        for index in INDEXES
        if index in places and (place := best_partition(places, index)) is not None
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["candidate", "k", "value"])


def _codes(fit: Clustering) -> Ints:
    return pd.factorize(fit.labels)[0].astype(np.int64)


def _distinct(fits: Mapping[Hashable, Clustering]) -> tuple[list[Ints], list[int]]:
    """Equal partitions are measured once. Also gives each fit's place among them."""
    seen: dict[bytes, int] = {}
    places = [seen.setdefault(_codes(fit).tobytes(), len(seen)) for fit in fits.values()]
    return [np.frombuffer(each, np.int64).copy() for each in seen], places
