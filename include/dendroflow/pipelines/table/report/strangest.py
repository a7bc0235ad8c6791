"""The rows with the highest outlier scores, and the cells that make them so."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Ints
from dendroflow.pipelines.table.report.profiles import ProfileSample
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.model.outliers import hidden_squares
from dendroflow.sources.numbers import as_text

_CELLS = 3
_LEAST_PART = 0.25
"""A cell is named if it counts this much of the row's strangest."""


class StrangeRow(NamedTuple):
    id: str
    cluster: int
    outlier: float
    cells: dict[str, str | None]
    """The strangest first."""


def strangest_rows(
    labelled: LabelledRows, clusters: Ints, plan: Plan, sample: ProfileSample
) -> list[StrangeRow]:
    """`clusters` has the ID of each leaf's published cluster."""
    rows, places, leaves, outliers = labelled.strangest(sample.rows.column_names)
    ids = as_text(rows[plan.id_column]).to_pylist() if plan.id_column else places + 1
    labels = clusters[leaves]
    centres = {
        each: np.median(sample.points[sample.labels == each], axis=0) for each in set(labels)
    }
    offsets = apply_plan(plan, rows).points - [centres[each] for each in labels]
    squares = np.column_stack(
        [
            (offsets[:, own] ** 2).sum(axis=1) + hidden_squares(plan, column, rows[column.name])
            for column, own in zip(plan.features, plan.feature_slices.values(), strict=True)
        ]
    )
    found, names = [], plan.used
    for row, own in enumerate(squares):
        named = [names[at] for at in np.argsort(-own)[:_CELLS] if own[at] > _LEAST_PART * own.max()]
        cells = {name: as_text(rows[name])[row].as_py() for name in named}
        found.append(StrangeRow(str(ids[row]), int(labels[row]), float(outliers[row]), cells))
    return sorted(found, key=lambda each: -each.outlier)
