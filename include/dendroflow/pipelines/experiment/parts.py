"""Stores an experiment's points as a table's parts."""

from collections.abc import Mapping

import numpy as np

from dendroflow.storage.arrays import BLOCK_ROWS, write_part
from dendroflow.storage.runs import RunFolder


def column_names(dimensions: int, noise_columns: int = 0) -> list[str]:
    signal = [f"x{column + 1}" for column in range(dimensions)]
    return signal + [f"noise{column + 1}" for column in range(noise_columns)]


def write_parts(
    folder: RunFolder, table: str, columns: Mapping[str, np.ndarray], first_part: int = 0
) -> None:
    rows = len(next(iter(columns.values())))
    for part, start in enumerate(range(0, rows, BLOCK_ROWS), first_part):
        block = {name: values[start : start + BLOCK_ROWS] for name, values in columns.items()}
        write_part(folder, table, part, block)
