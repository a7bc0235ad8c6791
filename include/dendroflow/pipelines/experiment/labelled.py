"""Tables whose true clusters are known: the study's input."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse.csgraph import connected_components

from dendroflow.errors import InputError
from dendroflow.preparation.scaling import to_points
from dendroflow.sources.files import Location, locate
from dendroflow.sources.numbers import MISSING_AMONG_WORDS, to_numbers, to_words
from dendroflow.sources.tables import read_table
from dendroflow.storage.arrays import NOISE

MAX_CLASSES = 1000
_FURTHER_LABEL = re.compile(r"label_\d+", re.IGNORECASE)
# Labels, further reference labels, row IDs, and the unnamed index that pandas and R write first.
_NOT_A_FEATURE = re.compile(
    r"label(_\d+)?|id|column_1|row\.names|__index_level_\d+__", re.IGNORECASE
)
# By chance, a column's two means are this many standard errors apart once in 16,000 times.
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class LabelledTable:
    points: np.ndarray
    # A row for each true labelling: 0..K-1 in the order of first appearance, or NOISE.
    references: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.references[0]

    @property
    def true_ks(self) -> list[int]:
        return [int(labels.max()) + 1 for labels in self.references]

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's mean in each column, and that mean's standard error."""
        is_signal = self.labels != NOISE
        classes = pd.DataFrame(self.points[is_signal]).groupby(self.labels[is_signal])
        return classes.mean().to_numpy(), classes.sem().fillna(0).to_numpy()


def count_distinct_centres(centres: np.ndarray, errors: np.ndarray) -> int:
    """The number of centres left when those that no column tells apart count as one."""
    coincide = [
        (np.abs(centres - centre) <= _STANDARD_ERRORS * np.hypot(errors, error)).all(axis=1)
        for centre, error in zip(centres, errors, strict=True)
    ]
    return connected_components(np.array(coincide), directed=False)[0]


def read_labelled(location: Location, noise_label: str | None = None) -> LabelledTable:
    table = read_table(location)
    try:
        references = [_labels(table, name, noise_label) for name in _label_columns(table)]
        return LabelledTable(_points(table), np.stack(references))
    except InputError as error:
        raise InputError(f"{locate(location).name}: {error}") from None


def _label_columns(table: pa.Table) -> list[str]:
    names = [name for name in table.column_names if name.lower() == "label"]
    if len(names) != 1:
        found = ", ".join(map(repr, table.column_names[:30]))
        raise InputError(f"exactly one column must be named 'label', and these are {found}")
    if len(table) == 0:
        raise InputError("there are no rows under the header")
    return names + [name for name in table.column_names if _FURTHER_LABEL.fullmatch(name)]


def _labels(table: pa.Table, name: str, noise_label: str | None) -> np.ndarray:
    noise = pa.table({name: pa.array([noise_label], pa.string())})
    try:
        values = to_numbers(table, name)  # So that 1 and 1.0 are one class.
        is_noise = values == pd.to_numeric(noise_label or "nan", errors="coerce")
    except InputError:
        values = _words(table[name])
        is_noise = values == _words(noise[name])[0]
    if (is_blank := pd.isna(values)).any():
        raise InputError(f"data row {is_blank.argmax() + 1} has no {name.lower()}")
    labels = np.full(len(values), NOISE)
    labels[~is_noise], classes = pd.factorize(values[~is_noise])
    if len(classes) > MAX_CLASSES:
        raise InputError(f"it has {len(classes):,} different labels; the limit is {MAX_CLASSES:,}")
    if not len(classes):
        raise InputError(f"every row of {name!r} has the noise label")
    return labels


def _words(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(to_words(column, usual=MISSING_AMONG_WORDS).to_numpy())


def _points(table: pa.Table) -> np.ndarray:
    names = [name for name in table.column_names if not _NOT_A_FEATURE.fullmatch(name)]
    if not names:
        raise InputError("it has no column to cluster")
    points = to_points(table, names)
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise InputError(
            f"column {names[column]!r}, data row {row + 1}: the value is missing or infinite"
        )
    return points
