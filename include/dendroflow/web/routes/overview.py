"""The first page: tables, runs, hit rates and timings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from dendroflow.reporting.export import write_csv
from dendroflow.reporting.run_set import Run, RunSet, is_scheduled, recorded_dags
from dendroflow.reporting.table import reading
from dendroflow.web import responses, sections
from dendroflow.web.requests import CurrentViewer, Name, PageNumber
from dendroflow.web.run_summary import run_of, summarise
from dendroflow.web.tables import FORM_DAG, all_tables, statuses
from dendroflow.web.viewer import Viewer

RUNS_A_PAGE = 12
PERIODS = {30: "30 days", 90: "90 days", 365: "A year", 0: "All time"}

routes = APIRouter()


@dataclass
class RunFilter:
    dag: Name = ""
    days: Annotated[int, Query(ge=0, le=36_500)] = 90
    scheduled: bool = False


Chosen = Annotated[RunFilter, Depends()]


@routes.get("/")
def overview(viewer: CurrentViewer, chosen: Chosen, page: PageNumber = 1) -> Response:
    first = (page - 1) * RUNS_A_PAGE
    with _run_set(viewer, chosen) as (history, readable):
        connection, runs = history.connection, _newest_first(viewer, chosen, history)
        shown = runs[first : first + RUNS_A_PAGE]
        known = {each.key: each for each in viewer.runs([run.key for run in shown])}
        return responses.page(
            "overview.html",
            tables=statuses(viewer, connection, all_tables(viewer, connection)),
            may_start=viewer.may_trigger(FORM_DAG),
            runs=[summarise(connection, run, known.get(run.key)) for run in shown],
            hits=sections.hit_tables(history),
            timings=sections.timings(history),
            chosen=asdict(chosen),
            periods=PERIODS,
            dags=readable,
            page=page,
            run_count=len(runs),
            has_older=first + RUNS_A_PAGE < len(runs),
        )


@routes.get("/figures.csv")
def figures(viewer: CurrentViewer, chosen: Chosen, run: Name = "") -> Response:
    # Through a file, so that a slow download keeps no SQLite writer waiting.
    with _run_set(viewer, chosen, run or None) as (history, _):
        file = TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        write_csv(file, history.rows())
    return responses.download(responses.chunks_of(file), "dendroflow_report.csv", "text/csv")


@contextmanager
def _run_set(
    viewer: Viewer, chosen: RunFilter, run_id: str | None = None
) -> Iterator[tuple[RunSet, list[str]]]:
    """The chosen runs, and all the DAGs that there are to choose from."""
    with reading() as connection:
        readable = list(filter(viewer.may_read, recorded_dags(connection)))
        dags = [dag for dag in readable if chosen.dag in ("", dag)]
        since = datetime.now(UTC) - timedelta(chosen.days) if chosen.days else None
        yield RunSet(connection, dags, since, chosen.scheduled, run_id), readable


def _newest_first(viewer: Viewer, chosen: RunFilter, history: RunSet) -> list[Run]:
    """A queued run has no record yet, and one that was cleared belongs at the top again."""
    active = {
        each.key: run_of(each)
        for each in viewer.active_runs()
        if chosen.dag in ("", each.dag) and viewer.may_read(each.dag)
        if is_scheduled(each.id) or not chosen.scheduled
    }
    return sorted((history.runs | active).values(), key=lambda run: run.started, reverse=True)
