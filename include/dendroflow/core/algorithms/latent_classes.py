"""Latent classes: within a class, each column is independent and has any distribution at all.

Values are counted in bins, so categories, counts, ordered answers and skewed amounts are alike.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dendroflow.core.algorithms.em import Components, run_em
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.kmeans import best_kmeans
from dendroflow.core.columns import FeatureGroup
from dendroflow.core.rows import Floats, Ints

_BINS = 6
_PRIOR_ROWS = 2.0
"""Each class holds this many average rows besides its own, so that no bin is impossible."""
_MOST_COLUMNS = 128


def fit(fitter: Fitter, ks: Sequence[int]) -> Iterator[Clustering]:
    bins = fitter.once(_bins)
    own = bins[fitter.model_picks]
    overall = own.mean(axis=0) + 1 / len(own)

    def estimate(shares: Floats, sizes: Floats) -> Components[Floats]:
        own_part = (sizes / (sizes + _PRIOR_ROWS))[:, None]
        logs = np.log(own_part * shares + (1 - own_part) * overall)
        return Components(logs, np.zeros(len(sizes)), logs)

    for k in ks:
        if k <= fitter.most_centres:
            found = run_em(own, fitter.once(best_kmeans, k).labels, estimate)
            labels = (bins @ found.parameters.T + np.log(found.weights)).argmax(axis=1)
            parameters = k * (own.shape[1] - own[0].sum() + 1) - 1
            bic = parameters * np.log(len(own)) - 2 * found.log_likelihood
            yield Clustering("latent_classes", np.unique(labels, return_inverse=True)[1], bic=bic)


def _bins(fitter: Fitter) -> Floats:
    """For each point, which bin of each column it is in, as zeros and ones."""
    columns = fitter.columns[:: -(-len(fitter.columns) // _MOST_COLUMNS)]
    codes = map(_binned, columns)
    return np.vstack([each == np.unique(each)[:, None] for each in codes]).T.astype(float, "C")


def _binned(column: FeatureGroup) -> Ints:
    """Bins of equal shares, or of single values where those are few."""
    distinct, codes, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    if column.is_category or len(distinct) <= _BINS + 1:
        return codes
    middles = (np.cumsum(counts) - counts / 2) / len(codes)
    return np.asarray((middles * _BINS).astype(np.int64)[codes])
