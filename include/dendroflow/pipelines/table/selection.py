"""Applies a user's choice of a level, and of clusters to split, to a night's hierarchy."""

from dataclasses import replace

import numpy as np

from dendroflow.core.models.division import Division
from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Floats
from dendroflow.errors import InputError
from dendroflow.pipelines.table.choice import split
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.pipelines.table.lineage import RunLabels
from dendroflow.pipelines.table.planning import baseline_of
from dendroflow.pipelines.table.records import InputCheck
from dendroflow.pipelines.table.sample import sample_of_leaf
from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing import registry
from dendroflow.publishing.history import History
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.storage.folder import Folder
from dendroflow.storage.selection import Selection


def level_of(night: Night, selection: Selection, hierarchy: Hierarchy) -> int | None:
    """The level to publish. One that was chosen on an earlier night may have gone since."""
    levels = hierarchy.levels
    if selection.level == "recommended":
        return None
    if selection.level > len(levels) and night.requested.level:
        listed = ", ".join(
            f"{at} (k = {len(np.unique(each))})" for at, each in enumerate(levels.found, 1)
        )
        raise InputError(
            f"level: there is no level {selection.level}. The levels are {listed}. "
            "Nothing was published."
        )
    return min(selection.level, len(levels)) - 1


def with_splits(
    night: Night, labelled: LabelledRows, model: TableModel, wanted: list[int]
) -> tuple[TableModel, LabelledRows]:
    """The model with the clusters of these IDs split, in turn: one may be a part of another."""
    history = _history(night, labelled.table.folder)
    baseline = baseline_of(history, night.day, may_skip_damaged=True)

    def traced() -> list[int]:
        return RunLabels(labelled, model.hierarchy).trace(history, baseline, night).ids

    ids = traced()
    for id_ in wanted:
        is_new = id_ in (night.requested.split or [])
        if id_ not in ids and is_new:
            listed = ", ".join(map(str, sorted(ids)))
            raise InputError(
                f"split: there is no cluster {id_}. The clusters are {listed}. "
                "Nothing was published."
            )
        if id_ not in ids or model.hierarchy.children(ids.index(id_)):
            continue
        leaf = int(model.hierarchy.holds[ids.index(id_)].argmax())
        rows = sample_of_leaf(labelled, leaf, night.sample, night.seed)[:, model.metadata.features]
        if part := _division(night, np.ascontiguousarray(rows)):
            model = replace(model, hierarchy=model.hierarchy.dividing(leaf, part))
            labelled = label_rows(labelled.table, model)
            ids = traced()
        elif is_new:
            raise InputError(f"split: the rows of cluster {id_} are too few or too alike to split")
    hierarchy = model.hierarchy.splitting([ids.index(each) for each in wanted if each in ids])
    model = replace(model, hierarchy=hierarchy.trimmed())
    return model, label_rows(labelled.table, model)


def _history(night: Night, folder: Folder) -> History:
    """From its file, since a job may be out of the database's reach."""
    history = None if InputCheck.read(folder).is_another_table else registry.read_file(night.name)
    return history or History(table=night.name)


def _division(night: Night, rows: Floats) -> Division | None:
    if len(np.unique(rows, axis=0)) < 2:
        return None
    part = Division.giving(split(night, rows).labels, rows)
    part = part.keeping(np.isin(range(part.leaves), part.predict(rows)))
    return part if part.leaves > 1 else None
