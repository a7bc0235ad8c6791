"""The page's routes. Each needs a `Viewer`, and shows only the DAGs that the viewer may read."""

import logging
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryFile
from typing import Annotated, Any, Protocol
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from sqlalchemy.exc import OperationalError

from dendroflow.html.page import templates_of
from dendroflow.reporting import trends
from dendroflow.reporting.export import write_csv
from dendroflow.reporting.run_set import Run, RunKey, RunSet, recorded_dags
from dendroflow.reporting.table import reading
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.web import sections
from dendroflow.web.charts import Axes

RUNS_A_PAGE = 12
PERIODS = {30: "30 days", 90: "90 days", 365: "A year", 0: "All time"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

log = logging.getLogger(__name__)
_routes = APIRouter()
_templates = templates_of("dendroflow.web")
_templates.globals.update(Axes=Axes, trends=trends, periods=PERIODS)


class Viewer(Protocol):
    def may_read(self, dag_id: str) -> bool: ...

    def states(self, runs: Collection[RunKey]) -> dict[RunKey, str]:
        """The state of those of `runs` that Airflow knows."""


def create_app(viewer: Callable[..., Viewer]) -> FastAPI:
    """`viewer` is a FastAPI dependency that raises unless the request comes with a login."""

    def authenticate(request: Request, user: Annotated[Viewer, Depends(viewer)]) -> None:
        request.state.viewer = user

    app = FastAPI(dependencies=[Depends(authenticate)], openapi_url=None)
    app.include_router(_routes)
    app.add_exception_handler(OperationalError, _out_of_reach)
    return app


_Name = Annotated[str, Query(max_length=250, pattern=r"^[^\x00]*$")]


@dataclass
class Selection:
    dag: _Name = ""
    days: Annotated[int, Query(ge=0, le=36_500)] = 90
    scheduled: bool = False


@contextmanager
def _run_set(
    request: Request, chosen: Selection, run_id: str | None = None
) -> Iterator[tuple[RunSet, list[str]]]:
    """The chosen runs, and all the DAGs that there are to choose from."""
    with reading() as connection:
        readable = list(filter(request.state.viewer.may_read, recorded_dags(connection)))
        dags = [dag for dag in readable if chosen.dag in ("", dag)]
        since = datetime.now(UTC) - timedelta(chosen.days) if chosen.days else None
        yield RunSet(connection, dags, since, chosen.scheduled, run_id), readable


@_routes.get("/")
def overview(
    request: Request,
    chosen: Annotated[Selection, Depends()],
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    with _run_set(request, chosen) as (history, readable):
        runs = list(reversed(history.runs.values()))
        first = (page - 1) * RUNS_A_PAGE
        values = _sections(request, history, runs[first : first + RUNS_A_PAGE])
    return _page(
        "overview.html",
        **values,
        chosen=chosen,
        query=urlencode(asdict(chosen)),
        dags=readable,
        page=page,
        run_count=len(runs),
        has_older=first + RUNS_A_PAGE < len(runs),
    )


@_routes.get("/run")
def one_run(request: Request, dag: _Name, run: _Name) -> Response:
    with _run_set(request, Selection(dag, days=0), run) as (history, _):
        if (dag, run) not in history.runs:
            return _notice(404, "This run has no record yet, or is not yours to see.")
        values = _sections(request, history, [history.runs[dag, run]])
    return _page("run.html", **values)


@_routes.get("/report")
def report(request: Request, dag: _Name, run: _Name) -> Response:
    folder = RunFolder.of(dag, run)
    if not request.state.viewer.may_read(dag) or not folder.exists(REPORT):
        return RedirectResponse(f"run?{urlencode({'dag': dag, 'run': run})}")
    # A report is a stored file, so nothing in it may run, submit or open a window.
    policy = {"Content-Security-Policy": f"{_POLICY}; sandbox allow-same-origin"}
    return HTMLResponse(folder.read_text(REPORT), headers=_HEADERS | policy)


@_routes.get("/figures.csv")
def figures(request: Request, chosen: Annotated[Selection, Depends()], run: _Name = "") -> Response:
    def chunks() -> Iterator[str]:
        with file:
            file.seek(0)
            while chunk := file.read(2**20):
                yield chunk

    # Through a file, so that a slow download keeps no SQLite writer waiting.
    with _run_set(request, chosen, run or None) as (history, _):
        file = TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        write_csv(file, history.rows())
    name = {"Content-Disposition": 'attachment; filename="dendroflow_report.csv"'}
    return StreamingResponse(chunks(), media_type="text/csv", headers=_HEADERS | name)


def _sections(request: Request, history: RunSet, runs: list[Run]) -> dict[str, Any]:
    states = request.state.viewer.states([run.key for run in runs])
    return {
        "runs": [sections.summarise(history, run, states.get(run.key)) for run in runs],
        "in_airflow": states,
        "hits": sections.hit_tables(history),
        "timings": sections.timings(history),
        "tables": list(sections.tables(history)),
    }


def _page(template: str, status: int = 200, **values: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    policy = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'"}
    html = _templates.get_template(template).render(values, nonce=nonce)
    return HTMLResponse(html, status, _HEADERS | policy)


def _notice(status: int, message: str) -> Response:
    return _page("notice.html", status, message=message)


def _out_of_reach(request: Request, error: Exception) -> Response:
    log.warning("The reporting table is out of reach: %s", error)
    return _notice(503, "The reporting database is out of reach. The API server's log says why.")
