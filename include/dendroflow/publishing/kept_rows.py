"""Keeps the input's rows for a table's latest results, since a source changes or is out of reach.

They lie beside the results, whose folders never change and mostly stay for good.
"""

import os
from contextlib import suppress
from functools import partial

import numpy as np

from dendroflow.core.rows import Ints
from dendroflow.publishing import registry
from dendroflow.publishing.results import KEPT_ROWS, DamagedResult, Result, table_folder
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import list_parts, part_sizes, stored_rows
from dendroflow.storage.parts import Part
from dendroflow.storage.records import Record

_WHOLE = "kept.json"
NOT_KEPT = (
    "This result's rows are not kept: only those of a table's last `keep_rows` results are. "
    "Run its date again to get them back"
)


def keep_rows(run: Folder, own: Result, results: int) -> None:
    """Keep the run's rows, and remove those that neither `own` nor the last `results` need."""
    if results:
        copy_rows(run, own.rows_folder)
    parent = table_folder(own.manifest.table)
    # Listed before the history is read, so that another run's new rows are not taken for old.
    unneeded = {parent.uri(f"{KEPT_ROWS}/{name}") for name in parent.names(KEPT_ROWS)}
    history = registry.load(own.manifest.table)
    for result in [own, *map(history.result, history.standing[-results:])] if results else ():
        with suppress(DamagedResult):
            unneeded.discard(result.rows_folder.uri())
    for uri in unneeded:
        with suppress(FileNotFoundError):  # Another run is removing them.
            Folder(uri).remove("")


def copy_rows(run: Folder, target: Folder) -> None:
    from dendroflow.spark.stored_rows import runner_for  # Readers of a result need no Numba.

    if target.exists(_WHOLE):
        return
    list_parts(target, sizes := part_sizes(run))
    table = stored_rows(run, runner_for(sum(sizes.values()), run, target), sizes)
    list(table.map(partial(_keep_rows, target)))
    target.write_text(_WHOLE, Record().model_dump_json())


def _keep_rows(target: Folder, part: Part) -> None:
    if not _link(part.folder, part.name, target):
        part.folder.copy(part.name, target)


def has_rows(result: Result) -> bool:
    return result.rows_folder.exists(_WHOLE)


def labelled_places(result: Result) -> Ints:
    """Where each row of the labels lies in the input, from 0."""
    return np.delete(np.arange(result.manifest.rows), result.rejects()["row"].to_numpy() - 1)


def _link(run: Folder, part: str, target: Folder) -> bool:
    """On one disk, a hard link takes neither time nor room."""
    if not (run.is_local and target.is_local):
        return False
    target.make(part.rpartition("/")[0])
    try:
        os.link(run.path(part), target.path(part))
    except OSError:
        return False
    return True
