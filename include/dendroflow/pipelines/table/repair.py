"""Changes a history without a run: takes a result back, or renames a cluster."""

from datetime import UTC, date, datetime

from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table.destinations import update_destination
from dendroflow.publishing import registry
from dendroflow.publishing.figures import STAGE, recorded
from dendroflow.publishing.files import write_labels_csv
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.report_names import with_names
from dendroflow.publishing.results import LABELS_CSV, MANIFEST, Result
from dendroflow.reporting.collect import collect
from dendroflow.settings import Settings
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.storage.table_names import MAX_NAME_LENGTH, is_table_name
from dendroflow.warehouse.settings import Destination


def history_of(table: str) -> History:
    """An unnamed table may go by its file's name, if no other table does."""
    if is_table_name(table) and (history := registry.load(table)).entries:
        return history
    alike = registry.load_all(f"{table}.")
    if len(alike) == 1:
        return alike[0]
    known = ", ".join(each.table for each in alike or registry.load_all())
    hint = f" These have: {known}" if known else ""
    raise InputError(f"The table {table!r} has no published result.{hint}")


def withdraw(table: str, day: date, destination: Destination | str | None = None) -> History:
    """Take a date's result back. Its folder stays, and its cluster IDs stay used.

    The table's destination is looked up, unless it is given. See `DestinationBehind`.
    """
    with registry.changing(history_of(table).table) as history:
        if entry := history.on(day):
            history.withdraw(entry)
        elif not any(each.day == day and each.state == "withdrawn" for each in history.entries):
            raise InputError(
                f"{history.table} has no result for {day}. See: dendroflow history {history.table}"
            )
    update_destination(history := _with_current_names(history), destination)
    return history


def rename(
    table: str, cluster: int, name: str, destination: Destination | str | None = None
) -> History:
    """Name a cluster in the current result and in all that follow. An empty name removes it.

    The destination is updated as by `withdraw`.
    """
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"A cluster's name may have up to {MAX_NAME_LENGTH} characters")
    with registry.changing(history_of(table).table) as history:
        entry = history.current
        ids = list(entry.every_cluster) if entry else []
        if entry:
            history.result(entry).check()
        if cluster not in ids:
            listed = f"Its clusters are {', '.join(map(str, ids))}" if ids else "All are withdrawn"
            raise InputError(f"{history.table} has no cluster {cluster}. {listed}")
        history.names[int(cluster)] = name
    update_destination(history := _with_current_names(history), destination)
    return history


def _with_current_names(history: History) -> History:
    """A result never changes, so one with other names than the table's gives way to a copy."""
    while (entry := history.current) and _needs_copy(history, entry):
        copy, revision = _renamed_copy(history, entry), history.revision
        with registry.changing(history.table) as history:
            if is_first := history.revision == revision:
                history.add(copy.manifest, copy.name)
        if is_first:
            _record(copy)
        else:
            copy.remove("")
    return history


def _needs_copy(history: History, entry: HistoryEntry) -> bool:
    differs = any(
        each.name != history.names.get(each.id, "") for each in entry.every_cluster.values()
    )
    return differs and not history.result(entry).damage()


def _renamed_copy(history: History, entry: HistoryEntry) -> Result:
    original, copy = history.result(entry), Result.draft(history.table, entry.day)
    for name in set(original.manifest.files) - {MANIFEST, REPORT, LABELS_CSV}:
        for file in original.files_of(name):
            original.copy(file, copy)
    copy.write_text(REPORT, with_names(original.read_text(REPORT), history.names))
    if LABELS_CSV in original.manifest.files:
        labels = original.labels()
        write_labels_csv(copy, labels["id"], labels["cluster"].to_numpy(), history.names)
    now = datetime.now(UTC)
    changed = {
        "written_at": now,
        "run_id": f"rename__{now.isoformat()}",
        "copy_of": original.name,
        "next_cluster": history.next_cluster,
    }
    copy.seal(original.manifest.with_names(history.names).model_copy(update=changed))
    return copy


def _record(copy: Result) -> None:
    """As a run of the table's DAG, so that the reporting table and the page have the new names."""
    manifest = copy.manifest
    folder = RunFolder.of(manifest.dag_id, manifest.run_id)
    run_stage(STAGE, lambda _, run: recorded(copy, run), Settings(), folder)
    collect(manifest.dag_id, manifest.run_id)
