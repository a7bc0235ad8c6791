"""The rows with the highest outlier scores, and the cells that make them so."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Floats, Ints
from dendroflow.pipelines.table.report.profiles import ProfileSample
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.model.outliers import hidden_squares
from dendroflow.sources.numbers import as_text
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import take_rows

_ROWS, _CELLS = 10, 3
_LEAST_PART = 0.25
"""A cell is named if it counts this much of the row's strangest."""


class StrangeRow(NamedTuple):
    id: str
    cluster: int
    outlier: float
    cells: dict[str, str | None]
    """The strangest first."""


def strangest_rows(
    folder: Folder, plan: Plan, sample: ProfileSample, places: Ints, labels: Ints, outliers: Floats
) -> list[StrangeRow]:
    """`places`, `labels` and `outliers` have a value for each labelled row."""
    count = min(_ROWS, len(labels))
    picks = np.sort(np.argpartition(outliers, -count)[-count:])
    rows = take_rows(folder, places[picks], sample.rows.column_names)
    ids = as_text(rows[plan.id_column]).to_pylist() if plan.id_column else places[picks] + 1
    centres = {
        each: np.median(sample.points[sample.labels == each], axis=0) for each in set(labels[picks])
    }
    offsets = apply_plan(plan, rows).points - [centres[each] for each in labels[picks]]
    squares = np.column_stack(
        [
            (offsets[:, own] ** 2).sum(axis=1) + hidden_squares(plan, column, rows[column.name])
            for column, own in zip(plan.features, plan.feature_slices.values(), strict=True)
        ]
    )
    found, names = [], plan.used
    for row, (pick, own) in enumerate(zip(picks, squares, strict=True)):
        named = [names[at] for at in np.argsort(-own)[:_CELLS] if own[at] > _LEAST_PART * own.max()]
        cells = {name: as_text(rows[name])[row].as_py() for name in named}
        found.append(StrangeRow(str(ids[row]), int(labels[pick]), float(outliers[pick]), cells))
    return sorted(found, key=lambda each: -each.outlier)
