"""The example table: customers who come and go, in segments that change over a 28-day cycle."""

from datetime import date

import numpy as np
import pyarrow as pa
from pyarrow import csv

from dendroflow.storage.folder import Folder

FIRST_NIGHT = date(2025, 1, 1)
CYCLE = 28
BIRTH, SPLIT, MERGE, DEATH = 4, 9, 18, 23
"""The nights of the cycle on which they happen."""
_STAY = 20  # Nights, so a twentieth of the customers is replaced each night.
_COLUMNS = ("visits", "basket", "discount", "online", "returns")
_UNITS = np.array([1.5, 6, 1.2, 4, 0.5])
# In standard deviations. The third segment creeps, the fourth splits and the last is born.
_CENTRES = np.array(
    [[6, 6, 6, 6, 6], [16, 7, 6, 15, 6], [6, 17, 6, 7, 14], [15, 15, 16, 6, 6], [6, 6, 17, 17, 15]]
)
_SHARES = [0.3, 0.2, 0.17, 0.25, 0.08]
_SPLINTER, _CREEP = np.array([0, 0, 0, 11, 9]), np.array([2, 0, 0, 0, 0])


def customers(day: date, size: int = 3000) -> tuple[pa.Table, np.ndarray]:
    """One night's rows in a random order, and the true segment of each."""
    night = day.toordinal() - FIRST_NIGHT.toordinal()
    phase, seats = night % CYCLE, np.arange(size)
    generation = (day.toordinal() + seats) // _STAY
    segments = np.random.default_rng(0).choice(len(_CENTRES), size, p=_SHARES)
    points = _CENTRES[segments].astype(float)
    for each in np.unique(generation):
        noise = np.random.default_rng(each).normal(size=points.shape)
        points[generation == each] += noise[generation == each]
    points[segments == 2] += _CREEP * np.sin(np.pi * phase / CYCLE)
    if SPLIT <= phase < MERGE:
        leaves = (segments == 3) & (seats % 3 == 0)
        points[leaves] += _SPLINTER
        segments[leaves] = len(_CENTRES)
    present = seats[(segments != 4) | (BIRTH <= phase < DEATH)]
    order = np.random.default_rng([1, day.toordinal()]).permutation(present)
    ids = [f"{each:011d}" for each in (generation * size + seats)[order]]
    values = dict(zip(_COLUMNS, (points[order] * _UNITS).round(2).T, strict=True))
    return pa.table({"customer_id": ids} | values), segments[order]


def write_night(folder: Folder, day: date) -> str:
    name = f"customers-{day}.csv"
    with folder.create(name) as file:
        csv.write_csv(customers(day)[0], file)
    return folder.path(name)
