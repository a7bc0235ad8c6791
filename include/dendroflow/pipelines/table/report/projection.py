"""A 2-D map of the rows: the two directions in which they spread most."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from dendroflow.pipelines.table.report.profiles import ProfileSample
from dendroflow.preparation.plan import Plan

DOTS = 3000
_LEAST_EACH = 30
_NAMED_COLUMNS = 3


class Direction(NamedTuple):
    rising: list[str]
    falling: list[str]


class Map(NamedTuple):
    """Positions run from 0 to 1."""

    dots: list[tuple[float, float, int]]
    centres: dict[int, tuple[float, float]]
    directions: list[Direction]
    share_shown: float


@threadpool_limits.wrap(1)  # Products this small are quicker so, above all on a busy machine.
def project(sample: ProfileSample, plan: Plan) -> Map:
    rng = np.random.default_rng(0)
    centred = sample.points - np.average(sample.points, axis=0, weights=sample.weights)
    scatter = (centred.T * sample.weights) @ centred
    width = len(scatter)
    if width <= 2:
        axes, share = np.eye(width), 1.0
    else:
        spreads, axes = eigh(scatter, subset_by_index=[width - 2, width - 1])
        axes, share = axes[:, ::-1], spreads.sum() / (scatter.trace() or 1)
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    places = centred @ axes
    if width == 1:
        places = np.column_stack([places, rng.random(len(places))])
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-12)

    shown, centres = [], {}
    for cluster in np.unique(sample.labels):
        members = np.flatnonzero(sample.labels == cluster)
        quota = max(int(DOTS * sample.weights[members].sum() / sample.weights.sum()), _LEAST_EACH)
        shown.append(rng.permutation(members)[:quota])
        # A row of the cluster, since a ring's middle is empty.
        offsets = places[members] - np.median(places[members], axis=0)
        x, y = places[members[(offsets**2).sum(axis=1).argmin()]]
        centres[int(cluster)] = (x, y)
    order = rng.permutation(np.concatenate(shown))
    dots = [(places[row, 0], places[row, 1], int(sample.labels[row])) for row in order]
    return Map(dots, centres, [_direction(axis, plan) for axis in axes.T], float(share))


def _direction(axis: np.ndarray, plan: Plan) -> Direction:
    """The features that change most along an axis."""
    leading = np.argsort(-np.abs(axis), kind="stable")[:_NAMED_COLUMNS]
    leading = leading[np.abs(axis[leading]) >= np.abs(axis).max() / 2]
    names = plan.feature_names
    return Direction(
        [names[at] for at in leading if axis[at] > 0], [names[at] for at in leading if axis[at] < 0]
    )
