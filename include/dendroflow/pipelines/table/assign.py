"""Labels new rows with a published model, in this process and without a refit."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from dendroflow.core.runner import Threads
from dendroflow.pipelines.table.gates.checks import check_batch
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import featurize, ingest
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.publishing.model.outliers import ODD
from dendroflow.publishing.results import REJECTS, Result
from dendroflow.storage.commands import command_lock
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_ids, rejects_file
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import tidy_killed_commands

DAG_ID = "assign_command"


class Assigned(NamedTuple):
    files: Folder
    rows: int
    labelled_rows: int
    odd_rows: int


@contextmanager
def assign_rows(result: Result, config: TableInput, accept: bool) -> Iterator[Assigned]:
    """The files last as long as the block. If it is killed, the next command removes them."""
    tidy_killed_commands()
    folder = RunFolder.of(DAG_ID, f"manual__{datetime.now(UTC).isoformat()}")
    with command_lock(folder):
        try:
            yield _label(result, config, accept, folder)
        finally:
            folder.remove("")


def _label(result: Result, config: TableInput, accept: bool, folder: RunFolder) -> Assigned:
    model, names = result.model, {each.id: each.name for each in result.manifest.clusters}
    plan, profile = ingest(config, folder, earlier=model.metadata.plan)
    if not accept:
        check_batch(result, folder, plan, profile, datetime.now(UTC).date())
    dataset, files = featurize(folder, model.metadata.plan), Folder(folder.uri("labelled"))
    labelled = label_rows(folder, dataset, model, Threads())
    write_labels(files, read_ids(folder, dataset), model, labelled, names)
    write_probabilities(files, folder, dataset, model)
    folder.copy(rejects_file(), files, REJECTS)
    return Assigned(
        files, profile.rows, dataset.rows, int(np.count_nonzero(labelled.outliers >= ODD))
    )
