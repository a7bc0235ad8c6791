"""Whether wide vectors have any clusters, beyond those into which one cloud can be cut."""

import numpy as np

from dendroflow.core.algorithms import smoothing
from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.runner import Threads

_ROWS, _ROWS_EACH, _MOST_REFERENCES = 1200, 12, 6
_USUAL_K = 8
_LEAST_CUT = 0.01
_LEAST_GAIN = 0.35
"""No real cloud is quite Gaussian, so a smaller gain proves nothing."""
_BAR = 2.0


def enough_rows(k: int) -> int:
    """To see k clusters."""
    return max(_ROWS, _ROWS_EACH * k)


def cut_lead(fitter: Fitter, k: int) -> float:
    """Above 0 if clusters cut fewer links between neighbours than in a cloud, in standard errors.

    The cloud is Gaussian, with the rows' own covariance. Both are cut in k, and in a usual number.
    """
    rng, rows = np.random.default_rng(fitter.seed), fitter.once(smoothing.centred).rows
    size = min(enough_rows(k), len(rows))
    rows = rows[np.sort(rng.choice(len(rows), size, replace=False))].astype(float)
    spreads = np.linalg.qr(rows - rows.mean(axis=0), mode="r")
    noises = rng.normal(size=(np.clip(_ROWS // size, 1, _MOST_REFERENCES), size, len(spreads)))
    # Fewer rows than columns would only be turned by exactly uncorrelated noise.
    clouds = [
        np.linalg.qr(each - each.mean(axis=0))[0] if size > 2 * len(spreads) else each
        for each in noises
    ]
    ks = sorted({k, min(_USUAL_K, max(size // _ROWS_EACH, 2))})
    tables = rows, *(each @ spreads for each in clouds)
    fitters = [Fitter(each, fitter.seed, Threads(1)) for each in tables]
    own, *by_chance = np.array(list(fitter.runner.map(_cut_shares, ks, fitters))) + _LEAST_CUT
    expected = np.mean(by_chance, axis=0)
    return float(((np.log(expected / own) - _LEAST_GAIN) * np.sqrt(expected * size)).max() - _BAR)


def _cut_shares(ks: list[int], fitter: Fitter) -> list[float]:
    """For each k, the chance that a step leaves its cluster, as a part of a random step's."""
    steps, shares = fitter.once(smoothing.walk).tocoo(), []
    for k in ks:
        labels = smoothing.partition(fitter, k)
        leaves = steps.data[labels[steps.row] != labels[steps.col]].sum() / len(labels)
        shares.append(leaves / (1 - np.square(np.bincount(labels) / len(labels)).sum()))
    return shares
