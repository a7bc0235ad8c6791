"""Labels and scores every row of a run, a part at a time."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.core.choice.evaluation import repeatably
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.storage.arrays import parts_of, read_columns
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import ROW, read_profile, row_parts
from dendroflow.storage.records import DataSet


class Labelled(NamedTuple):
    labels: Ints
    """The assigner's label of each row of the data set."""
    outliers: Floats


def label_rows(folder: Folder, dataset: DataSet, model: TableModel, runner: Runner) -> Labelled:
    sizes = {part: _length(folder, part) for part in row_parts(folder)}
    shared = folder, dataset, model.reading(read_profile(folder).spellings), sizes
    with repeatably():
        parts = list(runner.map(_label, shared, parts_of(folder, dataset)))
    return Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def _label(shared: tuple[Folder, DataSet, TableModel, dict[str, int]], part: str) -> Labelled:
    folder, dataset, model, sizes = shared
    places, *features = read_columns(folder, part, [ROW, *dataset.columns]).columns
    points = np.column_stack(features)
    labels = model.assigner.predict(np.ascontiguousarray(points[:, model.card.features]))
    rows = _landed(folder, sizes, places.to_numpy(), model.card.plan.used)
    return Labelled(labels.astype(np.int32), model.outliers(rows, points, labels))


def _landed(folder: Folder, sizes: dict[str, int], places: Ints, columns: list[str]) -> pa.Table:
    """The input's rows at ascending places. Only the parts that hold them are read."""
    taken, start = [], 0
    for part, size in sizes.items():
        first, last = np.searchsorted(places, [start, start + size])
        if first < last:
            taken.append(read_columns(folder, part, columns).take(places[first:last] - start))
        start += size
    return pa.concat_tables(taken)


def _length(folder: Folder, part: str) -> int:
    with folder.open(part) as file:
        return pq.read_metadata(file).num_rows
