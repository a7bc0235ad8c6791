"""Clusters of wide vectors, found after each is averaged with its neighbours again and again.

Averaging draws each group together and cancels the noise, which otherwise hides it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.algorithms.rescaling import principal_axes
from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage

NAME = "smoothed_ward"
STEPS = 6
_AXES, _SMOOTHED_AXES = 100, 48
_MOST_LINKS, _LEAST_LINKS, _ROWS_A_LINK = 15, 5, 30
_LLOYD_STEPS = 6
_LIFT, _SMOOTHED_LIFT = 1.0, 0.3
_MUCH_BETTER = 0.05
_CACHED_PRODUCTS = 2**19


class Centred(NamedTuple):
    origin: Floats
    axes: np.ndarray
    rows: np.ndarray
    """`(points - origin) @ axes`, in single precision like all that follows from them."""


class Prototypes(NamedTuple):
    model: Nearest
    labels: Ints
    is_by_angle: bool


def fit(fitter: Fitter, ks: Sequence[int]) -> Iterator[Nearest]:
    return (centres_of(fitter, partition(fitter, k)).model for k in ks if k <= len(fitter.points))


def partition(fitter: Fitter, k: int) -> Ints:
    """Ward's clusters of the smoothed rows, with their borders settled by k-means."""
    return settled(fitter, cut(fitter.once(ward_tree), k))


def settled(fitter: Fitter, labels: Ints) -> Ints:
    """After a few steps of k-means on the smoothed rows, unless those would empty a cluster."""
    rows = fitter.once(smoothed, STEPS)
    for _ in range(_LLOYD_STEPS):
        means = cluster_means(rows, labels)
        closeness = rows @ means.T
        closeness -= np.square(means).sum(axis=1) / 2
        found = closeness.argmax(axis=1)
        if (found == labels).all() or not np.bincount(found, minlength=len(means)).all():
            break
        labels = found
    return labels


def centres_of(fitter: Fitter, labels: Ints) -> Prototypes:
    """The clusters' directions from the centre, unless their means give `labels` much better."""
    origin, axes, rows = fitter.once(centred)
    means = cluster_means(rows, labels)
    lengths = np.linalg.norm(means, axis=1) + 1e-12
    products = rows @ means.T
    nearest, by_angle = (products - lengths**2 / 2).argmax(1), (products / lengths).argmax(1)
    if is_by_angle := (by_angle == labels).mean() > (nearest == labels).mean() - _MUCH_BETTER:
        # Among centres of one length, the nearest is the one at the least angle.
        means, nearest = means.astype(float) * np.median(lengths) / lengths[:, None], by_angle
    return Prototypes(Nearest.of_centres(means @ axes.T + origin), nearest, is_by_angle)


def cluster_means(rows: np.ndarray, labels: Ints) -> np.ndarray:
    """`labels` have no gap."""
    shares = (1 / np.bincount(labels)).astype(rows.dtype)[labels]
    return np.asarray(csr_array((shares, labels, np.arange(len(rows) + 1))).T @ rows)


def ward_tree(fitter: Fitter) -> Floats:
    return linkage(fitter.once(smoothed, STEPS), "ward", runner=fitter.runner)


def centred(fitter: Fitter) -> Centred:
    points = fitter.points
    origin, width = points.mean(axis=0), points.shape[1]
    rows = (points - origin).astype(np.float32)
    axes = np.eye(width, dtype=np.float32) if width <= _AXES else principal_axes(rows, _AXES)
    return Centred(origin, axes, rows @ axes)


def smoothed(fitter: Fitter, steps: int) -> np.ndarray:
    rows = fitter.once(_averaged, steps)
    if rows.shape[1] > _SMOOTHED_AXES:
        rows = rows @ principal_axes(rows, _SMOOTHED_AXES)
    return _directions(rows - rows.mean(axis=0, dtype=float), _SMOOTHED_LIFT)


def walk(fitter: Fitter) -> csr_array:
    """The chances of a step from each row to its neighbours, and to those that list it."""
    rows = fitter.once(_averaged, 0)
    count = min(np.clip(len(rows) // _ROWS_A_LINK, _LEAST_LINKS, _MOST_LINKS), len(rows) // 3 or 1)
    step = max(_CACHED_PRODUCTS // len(rows), 64)
    strips = [slice(at, at + step) for at in range(0, len(rows), step)]
    found = zip(*fitter.runner.map(_neighbours, (rows, count), strips), strict=True)
    nearest, cosines = map(np.concatenate, found)
    starts, shape = np.arange(len(rows) + 1) * count, (len(rows), len(rows))
    graph = csr_array((_strengths(cosines).ravel(), nearest.ravel(), starts), shape)
    graph = graph + graph.T
    return csr_array(graph / graph.sum(axis=1)[:, None], dtype=np.float32)


def _averaged(fitter: Fitter, steps: int) -> np.ndarray:
    if not steps:
        return _directions(fitter.once(centred).rows, _LIFT)
    done = STEPS if steps > STEPS else 0
    rows = fitter.once(_averaged, done)
    for _ in range(steps - done):
        rows = fitter.once(walk) @ rows
    return rows


def _directions(rows: np.ndarray, lift: float) -> np.ndarray:
    """Of length 1. A further column, `lift` times the usual length, keeps central rows together."""
    squares = np.einsum("ij,ij->i", rows, rows)
    lift = lift**2 * squares.mean() or 1.0
    lifted = np.column_stack([rows, np.full(len(rows), np.sqrt(lift))])
    return np.asarray(lifted / np.sqrt(squares + lift)[:, None], np.float32)


def _neighbours(shared: tuple[np.ndarray, int], strip: slice) -> tuple[Ints, np.ndarray]:
    rows, count = shared
    cosines = rows[strip] @ rows.T
    np.fill_diagonal(cosines[:, strip], -np.inf)
    nearest = np.argpartition(cosines, -count, axis=1)[:, -count:].copy()
    return nearest, np.take_along_axis(cosines, nearest, axis=1)


def _strengths(cosines: np.ndarray) -> np.ndarray:
    """They fade with distance, as in UMAP: just so fast that each row's have the same sum."""
    gaps = cosines.max(axis=1, keepdims=True) - cosines
    total, rates = 1.65 * np.sqrt(gaps.shape[1]), np.full((len(gaps), 1), 2**6, np.float32)
    for power in 2.0 ** -np.arange(-3, 6):
        is_slow = np.exp(-gaps * rates).sum(axis=1, keepdims=True) > total
        rates *= np.where(is_slow, 2**power, 2**-power)
    return np.asarray(np.exp(-np.minimum(gaps * rates, 30)))
