"""Finds compact groups with next to nothing around them, among rows that fit no cluster.

A heavy tail has none, since it always holds more rows further in. Nor have scattered outliers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dendroflow.core.models.rare_groups import REACH
from dendroflow.core.neighbours import spacing
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Threads

LEAST_ROWS = 10
_STRAYS = 0.25
"""Of the rows in a group's core: how many others may lie around it."""
_WIDEST = 2
"""A group's radius, in those of the usual clusters."""
_CHANCE = 1e-6
_SEEDS, _STEPS = 300, 20


class Group(NamedTuple):
    centre: Floats
    core: float
    """A radius that holds nearly all its rows."""
    radius: float
    """One that holds them all."""
    moat: float
    """One within which few other rows may lie."""
    members: Ints

    def is_isolated(self, in_core: float, in_moat: float) -> bool:
        return in_core >= LEAST_ROWS and in_moat <= (1 + _STRAYS) * in_core


def isolated_groups(rows: Floats, usual_radius: float) -> Iterator[Group]:
    """From the densest rows outwards. `usual_radius` holds nearly all of a usual cluster."""
    if len(rows) < LEAST_ROWS:
        return
    gaps = spacing(rows, LEAST_ROWS // 2, Threads())
    is_open = gaps <= _WIDEST * usual_radius
    is_taken = np.zeros(len(rows), bool)
    for _ in range(_SEEDS):
        if not is_open.any():
            return
        seed = np.flatnonzero(is_open)[gaps[is_open].argmin()]
        group, distances = _grown(rows, rows[seed], usual_radius)
        is_new = not is_taken[group.members].any()
        is_open[seed] = is_open[distances <= min(group.core, usual_radius)] = False
        # Even along a line, chance seldom leaves so wide a gap around so many rows.
        moat = max(group.moat, group.core * _CHANCE ** (-1 / len(group.members)))
        is_isolated = group.is_isolated((distances <= group.core).sum(), (distances <= moat).sum())
        if is_new and is_isolated and group.core <= _WIDEST * usual_radius:
            is_open[distances <= moat], is_taken[group.members] = False, True
            yield group


def _grown(rows: Floats, seed: Floats, usual_radius: float) -> tuple[Group, Floats]:
    """It takes in the rows around it, until there are no more or it is too wide."""
    distances = np.linalg.norm(rows - seed, axis=1)
    members = np.argsort(distances, kind="stable")[:LEAST_ROWS]
    for _ in range(_STEPS):
        centre = np.median(rows[members], axis=0)
        distances = np.linalg.norm(rows - centre, axis=1)
        middle, far = np.quantile(distances[members], [0.5, 0.85])
        spread = max(far - middle, middle / 10, usual_radius / 1000)
        core, radius = middle + 2 * spread, max(middle + 4 * spread, usual_radius / 2)
        group = Group(centre, core, radius, max(REACH * radius, usual_radius), members)
        members = np.flatnonzero(distances <= group.moat)
        if len(members) == len(group.members) or core > _WIDEST * usual_radius:
            break
    return group, distances
