"""`dendroflow assign`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np

from dendroflow.cli.outputs import TABLES, check_out, place_of, replace_files
from dendroflow.core.runner import Threads
from dendroflow.errors import InputError
from dendroflow.pipelines.table.gates.checks import check_batch
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import featurize, ingest
from dendroflow.publishing import current
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.publishing.model.outliers import ODD
from dendroflow.publishing.results import MANIFEST, REJECTS, Result
from dendroflow.storage.commands import command_lock
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_ids, rejects_file
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import tidy_killed_commands

DAG_ID = "assign_command"


def run(options: Namespace) -> int:
    given = Result(options.model)
    result = given if given.exists(MANIFEST) else current(options.model)
    if (options.out / MANIFEST).exists():
        raise InputError(f"{options.out} holds a result, whose labels would be lost: change --out")
    source = {"path": place_of(options.file), "sheet": options.sheet, "encoding": options.encoding}
    preparation = result.manifest.config["preparation"]
    config = TableInput.parse({"source": source, "preparation": preparation})
    check_out(options.out, config.source, TABLES)
    model, names = result.model, {each.id: each.name for each in result.manifest.clusters}
    now = datetime.now(UTC)
    with _working_folder(f"manual__{now.isoformat()}") as folder:
        plan, intake = ingest(config, folder, earlier=model.card.plan)
        if not options.accept:
            check_batch(result, folder, plan, intake, now.date())
        dataset, labelled = featurize(folder, model.card.plan), Folder(folder.uri("labelled"))
        labels, outliers = label_rows(folder, dataset, model, Threads())
        clusters = np.array(model.card.ids)[labels]
        write_labels(labelled, read_ids(folder, dataset), clusters, names, outliers)
        write_probabilities(labelled, folder, dataset, model)
        folder.copy(rejects_file(), labelled, REJECTS)
        replace_files(labelled, labelled.names(), options.out)
    print(f"Labelled {dataset.rows:,} of {intake.rows:,} rows, in {options.out.resolve()}")
    print(f"Odd rows, with an outlier score from {ODD}: {np.count_nonzero(outliers >= ODD):,}")
    return 0


@contextmanager
def _working_folder(run_id: str) -> Iterator[RunFolder]:
    """If this command is killed, the next one removes its copy of the rows."""
    tidy_killed_commands()
    folder = RunFolder.of(DAG_ID, run_id)
    with command_lock(folder):
        try:
            yield folder
        finally:
            folder.remove("")
