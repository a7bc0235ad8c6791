"""Finds small groups far outside a column's central range, which clipping would hide."""

import numpy as np

_LEAST_ROWS, _LEAST_SHARE = 4, 0.004
# In lengths of the central range, from its middle.
_FAR, _OUTSIDE = 2, 1.2
# Of a group's distance: how far its rows may lie from its middle.
_RADIUS = 0.2
# Of a group's rows: how many others may lie around it.
_STRAYS = 0.25


def find_far_groups(distances: np.ndarray) -> list[slice]:
    """Runs of values that lie close together, with next to nothing around them.

    `distances` ascend, in lengths of the central range from its middle. A heavy tail has no such
    run, since it always holds more rows further in. Nor have strays, which are few or scattered.
    """
    least = max(_LEAST_ROWS, round(_LEAST_SHARE * len(distances)))
    far = distances[distances >= _FAR]
    if len(far) < least:
        return []
    firsts, lasts = far[: len(far) - least + 1], far[least - 1 :]
    # The fewer the rows, the closer they must be to rule out chance.
    is_dense = lasts - firsts <= min(least / 100, _RADIUS) * firsts
    middles = (firsts + lasts)[is_dense] / 2
    starts, ends = np.searchsorted(distances, [(1 - _RADIUS) * middles, (1 + _RADIUS) * middles])
    inner, outer = np.searchsorted(distances, [np.maximum(middles / 3, _OUTSIDE), 2 * middles])
    sizes = ends - starts
    groups: list[slice] = []
    for at in np.argsort(-sizes, kind="stable"):
        is_alone = outer[at] - inner[at] - sizes[at] <= _STRAYS * sizes[at]
        if is_alone and all(ends[at] <= one.start or one.stop <= starts[at] for one in groups):
            groups.append(slice(starts[at], ends[at]))
    return sorted(groups, key=lambda group: group.start)
