"""What changes a table. Each is a command's own function, or a run of the table's DAG."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from dendroflow.errors import InputError
from dendroflow.pipelines.table import repair
from dendroflow.pipelines.table.form import NightForm
from dendroflow.publishing.history import HistoryEntry
from dendroflow.reporting.table import reading
from dendroflow.web.requests import CurrentViewer, Fields, Name, refuse_other_sites, require_trigger
from dendroflow.web.reruns import rebuild_values, rerun_values, was_accepted
from dendroflow.web.responses import Refusal, see
from dendroflow.web.routes.reports import find_run
from dendroflow.web.routes.table import table_page
from dendroflow.web.tables import RECENT_RUNS, Table, find_table, statuses, table_of_run
from dendroflow.web.viewer import Viewer

routes = APIRouter(dependencies=[Depends(refuse_other_sites)])


def _own_table(viewer: CurrentViewer, name: Name) -> Table:
    table = find_table(viewer, name)
    require_trigger(viewer, table.dag)
    return table


OwnTable = Annotated[Table, Depends(_own_table)]


@routes.post("/rename")
def rename(viewer: CurrentViewer, table: OwnTable, cluster: int, form: Fields) -> Response:
    text = form.get("text", "")
    done = f"Named cluster {cluster} “{text}”" if text else f"Removed cluster {cluster}’s name"
    return _repair(viewer, table, done, partial(repair.rename, table.name, cluster, text))


@routes.post("/withdraw")
def withdraw(viewer: CurrentViewer, table: OwnTable, number: int) -> Response:
    day = table.entry(viewer, number).day
    # The page may be old, or have been sent twice.
    if not (standing := table.history.on(day)) or standing.number != number:
        return table_page(viewer, table, error=f"The result of {day} has changed meanwhile")
    return _repair(
        viewer, table, f"Withdrew {day}", partial(repair.withdraw, table.name, day), withdrawn=day
    )


@routes.post("/choose")
def choose(viewer: CurrentViewer, table: OwnTable, form: Fields) -> Response:
    """Publish another level or k, or a cluster's parts."""
    given: dict[str, Any] = {key: form[key] for key in ("level", "k", "split") if form.get(key)}
    try:
        if len(given) != 1:
            raise InputError("Give a level, a k, or a cluster to split")
        ((key, text),) = given.items()
        if key == "split":
            given[key] = [] if text == "none" else [text]
        asked = NightForm.parse(given).model_dump(include={key})
        words = {"level": f"Chose level {text}", "k": f"Chose k = {text}"}
        split = "Undid the splits" if text == "none" else f"Split cluster {text}"
        entry = _current(table)
        if key == "k" and was_accepted(viewer, table, entry):
            asked["accept"] = True
        run = _rerun(viewer, table, entry.day, words.get(key, split), asked)
    except InputError as error:
        return table_page(viewer, table, error=str(error))
    return see("run", dag=table.running_dag, run=run, follow=1)


@routes.post("/rerun")
def rerun(viewer: CurrentViewer, table: OwnTable, day: date) -> Response:
    if not any(each.day == day and table.may_run_again(each) for each in table.history.entries):
        raise Refusal(404, f"{table.title} has no result for {day} whose input is still there.")
    run = _rerun(viewer, table, day, f"Ran {day} again")
    return see("run", dag=table.running_dag, run=run, follow=1)


@routes.post("/rebuild")
def rebuild(viewer: CurrentViewer, table: OwnTable) -> Response:
    """Queue the outdated dates. Airflow runs them one at a time, in this order."""
    with reading() as connection:
        (status,) = statuses(viewer, connection, [table])
    # More would hide the first from the page, which would then offer them again.
    for day in status.to_rebuild[: max(RECENT_RUNS - len(status.active), 0)]:
        _rerun(viewer, table, day, f"Rebuilt {day}", rebuild_values(table, day))
    return see("table", name=table.name)


@routes.post("/accept")
def accept(viewer: CurrentViewer, dag: Name, run: Name) -> Response:
    """Run a night that a gate stopped once more, with `accept`."""
    with reading() as connection:
        stopped = find_run(viewer, connection, dag, run)
        table = table_of_run(viewer, connection, stopped)
    require_trigger(viewer, dag)
    if not stopped.airflow or not stopped.may_be_accepted:
        raise Refusal(409, "This run was not stopped by a gate that can be accepted.")
    conf = stopped.airflow.conf | {"accept": True, "date": str(stopped.airflow.day)}
    text = f"Accepted {stopped.airflow.day}"
    new_run = start_run(viewer, dag, conf, table.name if table else "", text)
    return see("run", dag=dag, run=new_run, follow=1)


def start_run(viewer: Viewer, dag: str, conf: dict[str, Any], table: str, text: str) -> str:
    require_trigger(viewer, dag)
    for run in viewer.latest_runs(dag, 1):
        if run.is_active and run.conf == conf:  # A second click.
            return run.id
    run_id = viewer.trigger(dag, conf)
    viewer.record(dag, table, text, run_id)
    return run_id


def _rerun(
    viewer: Viewer, table: Table, day: date, text: str, asked: dict[str, Any] | None = None
) -> str:
    conf = rerun_values(viewer, table, day) | (asked or {})
    return start_run(viewer, table.running_dag, conf, table.name, text)


def _current(table: Table) -> HistoryEntry:
    if not table.current:
        raise InputError(f"{table.title} has no current result")
    return table.current


def _repair(
    viewer: Viewer, table: Table, text: str, change: Callable[..., object], **more: date
) -> Response:
    error = ""
    try:
        own = table.file_settings and table.file_settings.destination
        change(destination=viewer.with_url(own) if own else None)
    except (InputError, OSError) as fault:
        error = str(fault)
    # A fault may have come after the change, on the way to the table's destination.
    after = find_table(viewer, table.name)
    if after.history.revision != table.history.revision:
        viewer.record(table.dag, table.name, text)
        entry = after.current
        extra = {
            "table": table.name,
            "day": str(entry.day) if entry else None,
            "folder": after.history.result(entry).uri() if entry else None,
        }
        viewer.announce(table.name, extra | {key: str(day) for key, day in more.items()})
    return table_page(viewer, after, error=error) if error else see("table", name=table.name)
