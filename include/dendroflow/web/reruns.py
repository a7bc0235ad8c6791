"""The form's values that run a table's date again."""

from datetime import date
from typing import Any

from dendroflow.errors import InputError
from dendroflow.pipelines.table.destinations import destination_of
from dendroflow.pipelines.table.form import TableForm
from dendroflow.publishing.history import HistoryEntry
from dendroflow.storage.uploads import open_to_forms
from dendroflow.web.tables import Table
from dendroflow.web.viewer import AirflowRun, Viewer


def rerun_values(viewer: Viewer, table: Table, day: date) -> dict[str, Any]:
    """A nightly table has its settings in its file, and any other in the date's result."""
    if table.is_nightly:
        return {"date": str(day)}
    history = table.history
    entry = history.on(day) or next(each for each in reversed(history.entries) if each.day == day)
    settings = table.result(viewer, entry.number).manifest.config
    if settings.get("aggregate"):
        raise InputError(f"{table.title} is made by a query that only a command or file may hold")
    if destination_of(table.name):
        raise InputError(f"{table.title} has a destination, which only its command may load")
    values = TableForm.values_of(settings)
    if values.get("query") and not values.get("connection"):
        raise InputError(f"{table.title} is read from a database that only its command reaches")
    if "path" in values:
        open_to_forms(values["path"])
    # A result has {date} filled in, whereas an unnamed table is known by the pattern.
    for run in _runs_of(viewer, table, entry):
        values |= {key: run.conf[key] for key in ("path", "table", "query") if run.conf.get(key)}
    return values | {"date": str(day)} | ({"name": table.name} if history.is_named else {})


def rebuild_values(table: Table, day: date) -> dict[str, Any]:
    """A date that follows an outdated one whose input is gone must take nothing from it."""
    before = next(iter(table.history.predecessors(day)), None)
    is_stuck = before and before.state == "outdated" and not table.may_run_again(before)
    return {"afresh": True} if is_stuck else {}


def was_accepted(viewer: Viewer, table: Table, entry: HistoryEntry) -> bool:
    """Whether someone has passed this very input through the gates."""
    runs = _runs_of(viewer, table, entry)
    return table.has_own_input(entry) and any(run.conf.get("accept") for run in runs)


def rerun_obstacle(viewer: Viewer, table: Table) -> str | None:
    """Why no form can repeat the table's current result."""
    try:
        if table.current:
            rerun_values(viewer, table, table.current.day)
    except InputError as error:
        return str(error)
    return None


def _runs_of(viewer: Viewer, table: Table, entry: HistoryEntry) -> list[AirflowRun]:
    copies = (each for each in table.history.entries if each.original == entry.original)
    return viewer.runs([(each.dag_id, each.run_id) for each in copies])
