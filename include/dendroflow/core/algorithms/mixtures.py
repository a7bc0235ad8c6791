"""Gaussian mixtures, and their integrated completed likelihood (ICL).

ICL is BIC plus twice the entropy of the labels, so it penalises components that overlap.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dendroflow.core.algorithms.covariances import SHAPES, Shape
from dendroflow.core.algorithms.em import run_em
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.kmeans import best_kmeans
from dendroflow.core.algorithms.rescaling import Rescaling
from dendroflow.core.models import Gaussians
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage

_LEAST_ROWS = 5
_PATIENCE = 3
_UNEQUAL_UNITS = 3


def fit(fitter: Fitter, ks: Sequence[int], shape: str) -> Iterator[Clustering]:
    """Stops once BIC has stopped improving."""
    best, misses = np.inf, 0
    for k in ks:
        found = _mixture(fitter, shape, k)
        if found:
            yield found
        best, misses = (found.bic, 0) if found and found.bic < best else (best, misses + 1)
        if misses > _PATIENCE:
            return


def fit_best(fitter: Fitter, ks: Sequence[int]) -> Iterator[Clustering]:
    """At each k, the shape of covariance with the best ICL."""
    return filter(None, (best_by_icl(_mixture(fitter, shape, k) for shape in SHAPES) for k in ks))


def best_by_icl(fits: Iterable[Clustering | None]) -> Clustering | None:
    mixtures = (each for each in fits if each and not np.isnan(each.icl))
    return min(mixtures, key=lambda each: each.icl, default=None)


def mixture_from(fitter: Fitter, labels: Ints) -> Clustering | None:
    """The best mixture that EM reaches from a partition of the points."""
    start = np.unique(labels[fitter.model_picks], return_inverse=True)[1]
    return best_by_icl(_run_em(fitter, start, shape) for shape in SHAPES)


def icl_lead(fitter: Fitter, mixture: Clustering, other: Clustering) -> float:
    """Vuong's test: how far one mixture's ICL is ahead, in standard errors over the rows."""
    assert isinstance(mixture.model, Gaussians) and isinstance(other.model, Gaussians)
    ours, theirs = (
        each.log_joint(fitter.model_rows).max(axis=1) for each in (mixture.model, other.model)
    )
    error = 2 * np.sqrt(len(ours)) * (ours - theirs).std()
    return float((other.icl - mixture.icl) / max(error, 1.0))


def single_cluster_icl(fitter: Fitter, mixture: Clustering) -> float:
    """The ICL to beat: that of one Gaussian, or of one box if it fits better than the mixture."""
    gaussians = filter(None, (_mixture(fitter, shape, 1) for shape in SHAPES))
    box = _box_bic(fitter.once(_rescaled_rows)) + mixture.icl - mixture.bic
    return min([box, *(gaussian.icl for gaussian in gaussians)])


def rescaling(fitter: Fitter) -> Rescaling:
    return Rescaling(fitter.model_rows, fitter.measured)


def _rescaled_rows(fitter: Fitter) -> Floats:
    return fitter.once(rescaling)(fitter.model_rows)


def _standardised_tree(fitter: Fitter) -> Floats | None:
    """A second start for mixtures, where some columns would dominate the rest in k-means."""
    rows = fitter.once(_rescaled_rows)
    deviation = rows.std(axis=0)
    spread = (deviation * np.nan_to_num(fitter.once(rescaling).units, posinf=0))[deviation > 0]
    if not spread.size or spread.max() <= _UNEQUAL_UNITS * np.median(spread):
        return None
    return linkage(rows[:, deviation > 0] / deviation[deviation > 0], "ward", runner=fitter.runner)


def _mixture(fitter: Fitter, shape: str, k: int) -> Clustering | None:
    if k > fitter.most_centres:
        return None
    starts = [np.unique(fitter.once(best_kmeans, k).labels, return_inverse=True)[1]]
    if k > 1 and (tree := fitter.once(_standardised_tree)) is not None:
        starts.append(cut(tree, k))
    return best_by_icl(_run_em(fitter, start, shape) for start in starts)


def _box_bic(rows: Floats) -> float:
    """The BIC of rows spread evenly over a box, in the units of a `Rescaling`."""
    count, columns = rows.shape
    # A Gaussian of variance 1 is the narrowest that a mixture may be. This side ties with it.
    sides = np.ptp(rows, axis=0) + np.sqrt(2 * np.pi)
    return float(2 * count * np.log(sides).sum() + 2 * columns * np.log(count))


def _shape(fitter: Fitter, name: str) -> Shape:
    return SHAPES[name](fitter.once(_rescaled_rows))


def _run_em(fitter: Fitter, start: Ints, name: str) -> Clustering | None:
    """Runs EM from a partition. None if a component has too few rows to be estimated."""
    (count, columns), k = fitter.once(_rescaled_rows).shape, start.max() + 1
    least = max(2 * columns + 1 if name == "full" else 2, min(_LEAST_ROWS, count // (2 * k)))
    if k * least > count or (name != "diag" and count - k <= columns):
        return None
    shape = fitter.once(_shape, name)
    found = run_em(shape.features, start, shape.estimate)
    if np.bincount(found.shares.argmax(axis=0), minlength=k).min() < least:
        return None
    parameters = k * (columns + shape.own_parameters + 1) + shape.shared_parameters - 1
    bic = parameters * np.log(count) - 2 * found.log_likelihood
    icl = bic - 2 * float(np.log(found.shares.max(axis=0)).sum())
    gaussians = fitter.once(rescaling).gaussians(found.weights, *found.parameters)
    labels = np.empty(len(fitter.points), np.int64)
    labels[fitter.model_picks] = found.shares.argmax(axis=0)
    labels[fitter.other_picks] = gaussians.predict(fitter.points[fitter.other_picks])
    return Clustering(f"mixture_{name}", labels, gaussians, bic, icl)
