"""Labels and scores every row of a run, a part at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dendroflow.core.choice.evaluation import repeatably
from dendroflow.preparation.features import Preparer
from dendroflow.publishing.labelled_rows import LabelCounts, LabelledRows, PartLabels
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, Parts


def label_rows(table: Parts, model: TableModel) -> LabelledRows:
    """The labels replace any that the run had."""
    model = model.reading(read_profile(table.folder).number_formats)
    with repeatably():
        counts = list(table.map_batches(partial(_label, Preparer.of_run(table.folder), model)))
    return LabelledRows(table, LabelCounts.joined(counts))


def _label(preparer: Preparer, model: TableModel, parts: Sequence[Part]) -> LabelCounts:
    def label(part: Part) -> LabelCounts:
        own = preparer.prepare(part)
        labelled = model.label(own.accepted_rows, np.ascontiguousarray(own.prepared.points))
        PartLabels(own.prepared.accepted, labelled).write(part)
        return LabelCounts.of(labelled, model.hierarchy.division.leaves)

    return LabelCounts.joined(list(map(label, parts)))
