"""Each row's silhouette, and an estimate of their mean from a stratified sample."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dendroflow.core.indexes.partitions import totals
from dendroflow.core.rows import Floats, Ints

_LEAST_IN_A_CLUSTER = 30


def silhouettes(summed: Floats, codes: Ints, selves: Floats, sizes: Floats) -> Floats:
    """The silhouettes of rows whose summed distance to each cluster is summed[cluster, row]."""
    own = codes, np.arange(len(codes))
    others = sizes[codes] - selves
    means = summed / sizes[:, None]
    means[own] = np.inf
    nearest = means.min(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        within = summed[own] / others
        values = (nearest - within) / np.maximum(within, nearest)
    return np.where((others > 0) & np.isfinite(values), values, 0.0)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """With `low`, a 95% confidence interval."""


def strides(sizes: Floats, sample: int) -> Floats:
    """For each cluster, the weight that one sampled row stands for.

    A row is drawn with probability weight / stride. So each cluster gets its share of the
    sample, while small clusters and heavy rows are taken whole.
    """
    return sizes / np.maximum(sample * sizes / sizes.sum(), _LEAST_IN_A_CLUSTER)


def estimate(values: Floats, weights: Floats, codes: Ints, sizes: Floats, sample: int) -> Estimate:
    """The mean over clusters of these `sizes`, from the exact values of the rows drawn."""
    k, stride = len(sizes), strides(sizes, sample)
    sure = weights >= stride[codes]
    # Rows that were sure to be drawn count exactly. The others represent the rest.
    rest = np.maximum(sizes - totals(codes, weights * sure, k), 0)
    rest[rest < 1e-12 * sizes] = 0
    drawn = np.bincount(codes[~sure], minlength=k)
    is_used = ~sure | (drawn[codes] == 0)
    means = totals(codes, values * is_used, k) / np.maximum(totals(codes, 1.0 * is_used, k), 1)
    value = ((weights * values) @ sure + rest @ means) / sizes.sum()

    unseen = np.maximum(1 - weights / stride[codes], 0)
    squares = totals(codes, unseen * (values - means[codes]) ** 2, k)
    variance = rest**2 @ (squares / np.maximum(drawn * (drawn - 1), 1))
    # A sample that met too few misplaced rows looks too sure, so a pseudo-row is added.
    variance += (np.minimum(stride, rest).max() * (1 + abs(value))) ** 2
    quantile = stdtrit(max(np.maximum(drawn - 1, 0).sum(), 1), 0.975)
    margin = quantile * np.sqrt(variance) / sizes.sum()
    return Estimate(float(value), float(value - margin), float(value + margin))
