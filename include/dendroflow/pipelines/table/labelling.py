"""Labels and scores every row of a run, a part at a time."""

from functools import partial

import numpy as np

from dendroflow.core.choice.evaluation import repeatably
from dendroflow.core.models.rare_groups import REACH, Balls
from dendroflow.preparation.features import Preparer
from dendroflow.publishing.labelled_rows import LabelCounts, LabelledRows, PartLabels
from dendroflow.publishing.model.table_model import Labelled, TableModel
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, Parts


def label_rows(table: Parts, model: TableModel, changed: Balls | None = None) -> LabelledRows:
    """The labels replace any that the run had.

    If those were the same model's but for some rare groups, only rows near the `changed` need any.
    """
    model = model.reading(read_profile(table.folder).number_formats)
    work = partial(_relabel, changed) if changed else _label
    with repeatably():
        counts = list(table.map(partial(work, Preparer.of_run(table.folder), model)))
    return LabelledRows(table, LabelCounts.joined(counts))


def _label(preparer: Preparer, model: TableModel, part: Part) -> LabelCounts:
    own = preparer.prepare(part)
    labelled = model.label(own.accepted_rows, np.ascontiguousarray(own.prepared.points))
    PartLabels(own.prepared.accepted, labelled).write(part)
    return LabelCounts.of(labelled, model.hierarchy.division.leaves)


def _relabel(changed: Balls, preparer: Preparer, model: TableModel, part: Part) -> LabelCounts:
    own, (accepted, labelled) = preparer.prepare(part), PartLabels.read(part)
    points = own.prepared.points
    is_near = changed.nearest(points[:, model.metadata.features])[1] <= REACH
    if len(picks := np.flatnonzero(is_near | own.prepared.has_unknown)):
        labelled = Labelled._make(each.copy() for each in labelled)
        found = model.label(own.accepted_rows.take(picks), np.ascontiguousarray(points[picks]))
        for column, values in zip(labelled, found, strict=True):
            column[picks] = values
        PartLabels(accepted, labelled).write(part)
    return LabelCounts.of(labelled, model.hierarchy.division.leaves)
