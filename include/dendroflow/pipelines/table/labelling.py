"""Labels and scores every row of a run, a part at a time."""

import numpy as np

from dendroflow.core.choice.evaluation import repeatably
from dendroflow.core.runner import Runner
from dendroflow.publishing.model.table_model import Labelled, TableModel
from dendroflow.storage.arrays import parts_of, read_columns
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import ROW, part_sizes, read_profile, take_rows
from dendroflow.storage.records import DataSet


def label_rows(folder: Folder, dataset: DataSet, model: TableModel, runner: Runner) -> Labelled:
    shared = folder, dataset, model.reading(read_profile(folder).number_formats), part_sizes(folder)
    with repeatably():
        parts = list(runner.map(_label, shared, parts_of(folder, dataset)))
    return Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def _label(shared: tuple[Folder, DataSet, TableModel, dict[str, int]], part: str) -> Labelled:
    folder, dataset, model, sizes = shared
    places, *features = read_columns(folder, part, [ROW, *dataset.columns]).columns
    rows = take_rows(folder, places.to_numpy(), model.metadata.plan.used, sizes)
    return model.label(rows, np.column_stack(features))
