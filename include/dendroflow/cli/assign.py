"""`dendroflow assign`."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dendroflow.cli.outputs import check_out, place_of, replace_files
from dendroflow.config.preparation import TableInput
from dendroflow.core.runner import Threads
from dendroflow.errors import InputError
from dendroflow.nightly.labelling import label_rows
from dendroflow.nightly.results import MANIFEST, REJECTS, Result
from dendroflow.publishing import current
from dendroflow.publishing.files import write_labels, write_probabilities
from dendroflow.stages.prepare import featurize, land
from dendroflow.storage.folder import Folder
from dendroflow.storage.intake import read_ids, rejects_file
from dendroflow.storage.runs import RunFolder


def run(options: Namespace) -> int:
    given = Result(options.model)
    result = given if given.exists(MANIFEST) else current(options.model)
    if (options.out / MANIFEST).exists():
        raise InputError(f"{options.out} holds a result, whose labels would be lost: change --out")
    source = {"path": place_of(options.file), "sheet": options.sheet, "encoding": options.encoding}
    preparation = result.manifest.config["preparation"]
    config = TableInput.parse({"source": source, "preparation": preparation})
    check_out(options.out, config.source)
    model, names = result.model, {each.id: each.name for each in result.manifest.clusters}
    with TemporaryDirectory() as scratch:
        folder, labelled = RunFolder(Path(scratch, "run")), Folder(Path(scratch, "labelled"))
        _, intake = land(None, config, folder, earlier=model.card.plan)
        dataset = featurize(folder, model.card.plan)
        labels, outliers = label_rows(folder, dataset, model, Threads())
        clusters = np.array(model.card.ids)[labels]
        write_labels(labelled, read_ids(folder, dataset), clusters, names, outliers)
        write_probabilities(labelled, folder, dataset, model)
        folder.copy(rejects_file(), labelled, REJECTS)
        replace_files(labelled, labelled.names(), options.out)
    print(f"Labelled {dataset.rows:,} of {intake.rows:,} rows, in {options.out.resolve()}")
    return 0
