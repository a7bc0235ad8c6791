"""Labels new rows with a published model, in this process and without a refit."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import NamedTuple

from dendroflow.pipelines.table.gates.checks import check_batch
from dendroflow.pipelines.table.labelling import label_rows
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.screening import screen
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import ingest
from dendroflow.publishing.files import write_labels
from dendroflow.publishing.results import REJECTS, Result
from dendroflow.sources.sandbox import QueryError
from dendroflow.storage.commands import command_lock
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import InputProfile, rejects_file, stored_rows
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import tidy_killed_commands

DAG_ID = "assign_command"


class Assigned(NamedTuple):
    files: Folder
    rows: int
    labelled_rows: int
    odd_rows: int


@contextmanager
def assign_rows(
    result: Result, config: TableInput, accept: bool, day: date | None = None
) -> Iterator[Assigned]:
    """The files last as long as the block. If it is killed, the next command removes them."""
    tidy_killed_commands()
    folder = RunFolder.of(DAG_ID, f"manual__{datetime.now(UTC).isoformat()}")
    with command_lock(folder):
        try:
            yield _label(result, config, accept, day or datetime.now(UTC).date(), folder)
        finally:
            folder.remove("")


def _ingest(
    result: Result, config: TableInput, day: date, folder: RunFolder
) -> tuple[Plan, InputProfile]:
    """A table that was made from events takes more of them, or rows that are aggregated already."""
    earlier, query = result.model.metadata.plan, result.manifest.config.get("aggregate")
    if config.aggregate or not query:
        return ingest(config, folder, earlier, day=day)
    try:
        return ingest(config.model_copy(update={"aggregate": query}), folder, earlier, day=day)
    except QueryError:
        plan, profile = ingest(config, folder, earlier)
        if not {*earlier.used} <= profile.columns.keys():
            raise
        return plan, profile


def _label(
    result: Result, config: TableInput, accept: bool, day: date, folder: RunFolder
) -> Assigned:
    model, names = result.model, {each.id: each.name for each in result.manifest.clusters}
    plan, profile = _ingest(result, config, day, folder)
    if not accept:
        check_batch(result, folder, plan, profile, day)
    table, files = stored_rows(folder), Folder(folder.uri("assigned"))
    dataset, _ = screen(table, model.metadata.plan, size=1)
    labelled = label_rows(table, model)
    write_labels(files, labelled, model, names)
    folder.copy(rejects_file(), files, REJECTS)
    return Assigned(files, profile.rows, dataset.rows, int(labelled.counts.odd_rows.sum()))
