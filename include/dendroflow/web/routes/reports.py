"""One run's page, and reports."""

import sqlalchemy as sa
from fastapi import APIRouter, Response

from dendroflow.publishing.history import HistoryEntry
from dendroflow.reporting.run_set import RunSet, in_utc
from dendroflow.reporting.table import reading
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.web import sections
from dendroflow.web.requests import CurrentViewer, Name
from dendroflow.web.responses import Refusal, page, see, stored_report
from dendroflow.web.run_summary import RunSummary, run_of, summarise
from dendroflow.web.tables import FORM_DAG, Table, find_table, table_of_run
from dendroflow.web.viewer import Viewer

routes = APIRouter()


@routes.get("/run")
def one_run(viewer: CurrentViewer, dag: Name, run: Name, follow: bool = False) -> Response:
    """With `follow`, it gives way to the report as soon as there is one."""
    with reading() as connection:
        summary = find_run(viewer, connection, dag, run)
        table = table_of_run(viewer, connection, summary)
        entry = _entry_of(viewer, table, summary)
        if follow and _has_new_report(summary, entry):
            return see("report", dag=dag, run=run)
        history = RunSet(connection, [dag], run_id=run)
        return page(
            "run.html",
            summary=summary,
            table=table,
            entry=entry,
            may_act=viewer.may_trigger(dag),
            is_form=dag == FORM_DAG,
            hits=sections.hit_tables(history),
            timings=sections.timings(history),
        )


@routes.get("/report")
def run_report(viewer: CurrentViewer, dag: Name, run: Name) -> Response:
    """A table's comes from the published result, which outlives the run's folder."""
    if viewer.may_read(dag):
        with reading() as connection:
            if summary := _summary(viewer, connection, dag, run):
                table = table_of_run(viewer, connection, summary) if summary.published else None
                if table and (entry := _entry_of(viewer, table, summary)):
                    return result_report(viewer, table.name, entry.number)
        if (folder := RunFolder.of(dag, run)).exists(REPORT):
            return stored_report(folder.read_text(REPORT), table=None, dag=dag, run=run)
    return see("run", dag=dag, run=run)


@routes.get("/result")
def result_report(viewer: CurrentViewer, name: Name, number: int | None = None) -> Response:
    table = find_table(viewer, name)
    result = table.history.result(entry := table.entry(viewer, number))
    if not result.exists(REPORT):
        raise Refusal(404, result.damage() or "This result has no report.")
    return stored_report(result.read_text(REPORT), table=table, entry=entry)


def find_run(viewer: Viewer, connection: sa.Connection, dag: str, run: str) -> RunSummary:
    if not viewer.may_read(dag) or not (summary := _summary(viewer, connection, dag, run)):
        raise Refusal(404, "There is no such run, or it is not yours to see.")
    return summary


def _summary(viewer: Viewer, connection: sa.Connection, dag: str, run: str) -> RunSummary | None:
    known = next(iter(viewer.runs([(dag, run)])), None)
    found = RunSet(connection, [dag], run_id=run).runs.get((dag, run)) or (known and run_of(known))
    return summarise(connection, found, known) if found else None


def _entry_of(viewer: Viewer, table: Table | None, run: RunSummary) -> HistoryEntry | None:
    """The run's result, under the names that it was last given."""
    if not table or not run.published:
        return None
    entries = table.history.entries
    own = [each.original for each in entries if (each.dag_id, each.run_id) == run.run.key]
    copies = [each for each in entries if each.original in own[-1:]]
    entry = copies[-1] if copies else table.history.on(run.published[1])
    return entry if entry and table.is_open_to(viewer, entry) else None


def _has_new_report(run: RunSummary, entry: HistoryEntry | None) -> bool:
    if run.state == "running" and run.airflow and entry:
        is_own = entry.run_id == run.run.id
        return is_own and in_utc(entry.published_at) > run.airflow.queued_at
    return run.state == "success" and run.has_report
