"""Whole rows of a matrix of distances, a few at a time."""

from collections.abc import Iterator

from dendroflow.core.lanes import LANES, kernel
from dendroflow.core.rows import Floats
from dendroflow.core.tiles import Norm, fill_tile, for_one_thread, lane_buffer, pack


def distance_blocks(queries: Floats, points: Floats, norm: Norm) -> Iterator[Floats]:
    """For each run of up to 32 queries, their distances to all points: (queries, points)."""
    norm, panel = for_one_thread(norm), lane_buffer(points.shape[1])
    for first in range(0, len(queries), LANES):
        tile = lane_buffer(len(points))
        _fill(queries, first, points, norm, panel, tile)
        yield tile.T[: len(queries) - first]


@kernel
def _fill(
    queries: Floats, first: int, points: Floats, norm: Norm, panel: Floats, tile: Floats
) -> None:
    pack(queries, first, len(queries), panel)
    fill_tile(panel, points, 0, len(points), norm, tile)
