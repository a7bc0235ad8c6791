"""Each row's nearest rows."""

import numpy as np

from dendroflow.core import screen
from dendroflow.core.lanes import LANES, below, first_lane, kernel, largest, load
from dendroflow.core.rows import SQUARED, Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import (
    TILE_ROWS,
    Norm,
    fill_tile,
    for_one_thread,
    lane_buffer,
    one_column_bound,
    pack,
    ranking_norm,
)

_STRIP_ROWS = 32 * LANES


def nearest_rows(rows: Floats, count: int, runner: Runner, norm: Norm = SQUARED) -> Ints:
    """The `count` nearest other rows of each row, or all if there are fewer, nearest first."""
    nearest = np.empty((len(rows), min(count, len(rows) - 1)), dtype=np.int64)
    if nearest.size:
        order = np.argsort(rows[:, 0], kind="stable")
        points, norm, screened = rows[order], ranking_norm(norm), screen.NOT_SCREENED
        if screen.suits_search(points, norm):
            screened = screen.screen_rows(points, screen.screen_centre(points))
        shared = points, screened, nearest.shape[1], norm
        strips = runner.map(_strip, shared, range(0, len(rows), _STRIP_ROWS))
        nearest[order] = order[np.concatenate(list(strips))]
    return nearest


def spacing(rows: Floats, count: int, runner: Runner) -> Floats:
    """Each row's distance to its `count`-th nearest row."""
    return np.asarray(np.linalg.norm(rows - rows[nearest_rows(rows, count, runner)[:, -1]], axis=1))


def _strip(shared: tuple[Floats, screen.Singles, int, Norm], first: int) -> Ints:
    points, screened, count, norm = shared
    shape = min(_STRIP_ROWS, len(points) - first), count
    nearest, distances = np.zeros(shape, dtype=np.int64), np.full(shape, np.inf)
    panels = lane_buffer(points.shape[1]), lane_buffer(screened.shape[1], dtype=np.float32)
    buffers = *panels, lane_buffer(TILE_ROWS), lane_buffer(1)
    _search(points, screened, first, for_one_thread(norm), buffers, nearest, distances)
    return nearest


@kernel
def _search(
    points: Floats,
    screened: screen.Singles,
    first: int,
    norm: Norm,
    buffers: tuple[Floats, screen.Singles, Floats, Floats],
    nearest: Ints,
    distances: Floats,
) -> None:
    panel, screened_panel, tile, limits = buffers
    last = nearest.shape[1] - 1
    for top in range(first, first + len(nearest), LANES):
        bottom = min(top + LANES, first + len(nearest))
        pack(points, top, bottom, panel)
        pack(screened, top, bottom, screened_panel)
        for lane in range(LANES):
            limits[0, lane] = np.inf if top + lane < bottom else 0.0
        # Tiles go outward from the panel, until the first column alone is too far.
        for step in range(2 * (len(points) // TILE_ROWS + 1)):
            start = top + (-(step + 1) // 2 if step % 2 else step // 2) * TILE_ROWS
            start, stop = max(start, 0), min(start + TILE_ROWS, len(points))
            if start >= stop:
                continue
            gap = max(
                points[start, 0] - points[bottom - 1, 0], points[top, 0] - points[stop - 1, 0]
            )
            if gap > 0 and one_column_bound(gap, norm) > largest(load(limits, 0)):
                continue
            if len(screened):
                screen.fill_tile(screened_panel, screened, start, stop, screen.SQUARES, tile)
            else:
                fill_tile(panel, points, start, stop, norm, tile)
            for row in range(start, stop):
                closer = below(load(tile, (row - start) * LANES), load(limits, 0))
                while closer:
                    lane = first_lane(closer)
                    closer &= closer - 1
                    if top + lane == row:
                        continue
                    query, distance, place = top + lane - first, tile[row - start, lane], last
                    if len(screened):
                        distance = screen.exact_square(points[top + lane], points[row])
                        if distance >= limits[0, lane]:
                            continue
                    while place and distances[query, place - 1] > distance:
                        distances[query, place] = distances[query, place - 1]
                        nearest[query, place] = nearest[query, place - 1]
                        place -= 1
                    distances[query, place], nearest[query, place] = distance, row
                    limits[0, lane] = distances[query, last]
