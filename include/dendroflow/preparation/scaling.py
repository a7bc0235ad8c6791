"""Standard scores, for a table's plan, the stream and the comparison."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from dendroflow.sources.generator import Blobs
from dendroflow.sources.numbers import to_numbers
from dendroflow.storage.arrays import read_columns, write_columns
from dendroflow.storage.folder import Folder


def mean_and_scale(values: np.ndarray, ddof: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, which is 1 if it is constant or all masked."""
    varies = np.ma.filled(np.ptp(values, axis=0), 0)
    deviations = values.std(axis=0, ddof=ddof) if varies.any() else 1
    return np.ma.filled(values.mean(axis=0), 0), np.where(varies, deviations, 1)


def to_points(table: pa.Table, names: Iterable[str]) -> np.ndarray:
    """These columns as a (rows, columns) array, with NaN where a value is missing."""
    return np.column_stack([to_numbers(table, name) for name in names])


def unit_variance(table: pa.Table, names: Sequence[str]) -> tuple[np.ndarray, int]:
    """z-scores, but for the centring, which moves no distance and would fill in the zeros.

    A missing value becomes its column's mean. Their count comes second.
    """
    points, imputed = np.empty((len(table), len(names)), order="F"), 0
    for name, values in zip(names, points.T, strict=True):
        values[:] = to_numbers(table, name)
        if (is_missing := ~np.isfinite(values)).any():
            values[is_missing] = 0 if is_missing.all() else values[~is_missing].mean()
        values /= mean_and_scale(values, ddof=1)[1]
        imputed += int(is_missing.sum())
    return points, imputed


def unit_variance_block(blobs: Blobs, number: int) -> np.ndarray:
    """One block of generated points, divided by the deviations that the whole table has."""
    return blobs.block(number)[0] / np.sqrt(blobs.centres().var(axis=0) + blobs.sigma**2)


def shift_part(folder: Folder, origins: dict[str, float], part: str) -> None:
    """Subtract each of these columns' origin in one part of a stored table."""
    table = read_columns(folder, part)
    shifted = {name: table[name].to_numpy() - origin for name, origin in origins.items()}
    write_columns(folder, part, {name: table[name] for name in table.column_names} | shifted)
