"""A table's page."""

from fastapi import APIRouter, Response

from dendroflow.errors import InputError
from dendroflow.publishing.explanation import explain
from dendroflow.reporting.table import reading
from dendroflow.web import responses
from dendroflow.web.requests import CurrentViewer, Name, PageNumber
from dendroflow.web.reruns import rerun_obstacle
from dendroflow.web.routes.downloads import offered
from dendroflow.web.table_trends import table_trends
from dendroflow.web.tables import Table, find_table, statuses
from dendroflow.web.viewer import Viewer

RESULTS_A_PAGE = 10
_ACTIONS_SHOWN = 10

routes = APIRouter()


@routes.get("/table")
def one_table(viewer: CurrentViewer, name: Name, row: Name = "", page: PageNumber = 1) -> Response:
    return table_page(viewer, find_table(viewer, name), row=row, page=page)


def table_page(
    viewer: Viewer, table: Table, *, row: str = "", page: int = 1, error: str = ""
) -> Response:
    history, first = table.history, (page - 1) * RESULTS_A_PAGE
    # A result that gave way to a renamed copy is the same result.
    entries = list({each.original: each for each in history.entries}.values())
    is_named = history.is_named
    entries.sort(key=lambda each: (is_named and each.day, each.number), reverse=True)
    entries = [each for each in entries if table.is_open_to(viewer, each)]
    with reading() as connection:
        (status,) = statuses(viewer, connection, [table])
        trends = table_trends(connection, table)
    found, row_error, may_act = None, "", viewer.may_trigger(table.dag)
    try:
        found = explain(table.result(viewer), row.strip()) if row.strip() else None
    except InputError as fault:
        row_error = str(fault)
    may_run = may_act and viewer.may_trigger(table.running_dag)
    obstacle = rerun_obstacle(viewer, table) if may_run else None
    return responses.page(
        "table.html",
        400 if error else 200,
        table=table,
        status=status,
        over_time=trends,
        files=offered(table.manifest) if table.manifest else [],
        entries=entries[first : first + RESULTS_A_PAGE],
        page=page,
        has_older=first + RESULTS_A_PAGE < len(entries),
        actions=viewer.actions(table.name, _ACTIONS_SHOWN),
        may_act=may_act,
        may_run=may_run and not obstacle,
        obstacle=obstacle,
        row=row,
        found=found,
        row_error=row_error,
        error=error,
    )
