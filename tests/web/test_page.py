"""The page's routes, on SQLite and PostgreSQL. tests/service has them inside a real Airflow."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from benchmarks.page import Everyone, fill, store
from dendroflow.reporting.collect import collect
from dendroflow.storage.records import DataSet, Hits, StageResult
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.web.app import create_app
from dendroflow.web.routes.overview import RUNS_A_PAGE
from tests.support import free_port
from tests.web.support import HOSTILE, Person, text

pytestmark = pytest.mark.usefixtures("database")
NOW = datetime.now(UTC)


def get(path, viewer=Everyone, **query):
    return TestClient(create_app(viewer)).get(path, params=query)


def stage(seconds, task="ahc"):
    return {"task_id": task, "measure": "stage_seconds", "value": seconds}


def attempt(number, state, error=None):
    about = {"attempt": number, "state": state, "error": error}
    return {"task_id": "ahc", "measure": "task_seconds", "value": 1} | about


def hits(value, k):
    about = {"algorithm": "ahc", "index_name": "dunn", "k": k, "size": 20}
    return {"task_id": "evaluate", "measure": "hits", "value": value} | about


def test_an_empty_table_says_what_to_do():
    assert "No runs here" in text(get("/"))
    assert get("/run", dag="d", run="r").status_code == 404


def test_a_runs_state_is_airflows_or_else_that_of_its_last_tries():
    ann = Person()
    ann.add_run("d", "between", "running")
    store("d", "retried", NOW, [attempt(1, "failed", "oom"), attempt(2, "success")])
    store("d", "broken", NOW, [attempt(1, "failed", "no column x\ntraceback")])
    store("d", "between", NOW, [attempt(1, "success")])
    runs = text(ann.get("/"), "runs")
    assert "retried success 1.00 s" in runs
    assert "broken ahc: no column x failed" in runs
    assert "between running Logs" in runs
    assert runs.count("Logs") == 1
    assert "ahc 1 failed 1.00 s oom ahc 2 success" in text(get("/run", dag="d", run="retried"))


def test_hits_are_pooled_over_nights_but_not_with_triggered_runs():
    store("d", "scheduled__1", NOW - timedelta(2), [stage(1), hits(20, 3), hits(10, 5)])
    store("d", "scheduled__2", NOW - timedelta(1), [stage(1), hits(19, 3), hits(13, 5)])
    store("d", "manual__3", NOW, [stage(1), hits(1, 3)])
    shown = text(get("/"), "hits")
    assert re.search(
        r"2 scheduled runs,.* ahc dunn ahc 62 / 80 77.5% 67% – 85% 67.2% – 85.3% 32 / 40", shown
    )
    assert re.search(r"1 triggered run,.* ahc dunn ahc 1 / 20 5.0%", shown)
    assert "triggered run" not in text(get("/", scheduled="on"), "hits")


def test_triggered_studies_are_pooled_only_under_the_same_settings_and_tables():
    studies = [("a", 10, 1, 9), ("a", 10, 2, 7), ("b", 10, 1, 1), ("a", 99, 1, 2)]
    for run, (data, rows, seed, found) in enumerate(studies):
        about = {"seconds": 1, "config": {"data": data, "seed": seed}, "versions": {}}
        tables = [DataSet(name="t", table="t", columns=["x"], rows=rows, dimensions=1)]
        counted = [Hits(algorithm="ahc", index="dunn", true_k=3, hits=found, datasets=10)]
        folder = RunFolder.of("d", str(run))
        folder.commit(StageResult(stage="generate", datasets=tables, **about))
        folder.commit(StageResult(stage="evaluate", hits=counted, **about))
        collect("d", str(run))
    shown = re.findall(r"(\d) triggered runs? on (\w).*? (\d+ / \d+)", text(get("/"), "hits"))
    assert shown == [("1", "a", "2 / 10"), ("1", "b", "1 / 10"), ("2", "a", "16 / 20")]


def test_a_run_took_as_long_as_its_last_tries_worked():
    def worked(task, number, start, end):
        times = {"value": end - start, "measured_at": NOW + timedelta(seconds=end)}
        return attempt(number, "success") | times | {"task_id": task}

    first = [worked("a", 1, 0, 40), worked("b", 1, 10, 60)]
    store("d", "r", NOW, [*first, worked("a", 2, 1800, 1840), worked("b", 2, 1810, 1860)])
    assert "r success 60.0 s" in text(get("/"), "runs")


def test_an_ended_session_leads_a_browser_to_the_login_page():
    def nobody():
        raise HTTPException(401, "Not authenticated")

    client = TestClient(create_app(nobody), follow_redirects=False)
    browser = {"Accept": "text/html", "Sec-Fetch-Dest": "document"}
    login = client.get("/table?name=t", headers=browser).headers["location"]
    assert login == "../api/v2/auth/login?next=%2Ftable%3Fname%3Dt"
    assert "Log in again" in text(client.get("/", headers=browser | {"Sec-Fetch-Dest": "iframe"}))
    assert client.get("/").json() == {"detail": "Not authenticated"}


def test_a_slow_night_is_marked_and_a_slow_triggered_run_is_not():
    for night, seconds in enumerate([10, 11, 10, 9, 10, 11, 25]):
        store("d", f"scheduled__{night}", NOW - timedelta(9 - night), [stage(seconds)])
    store("d", "manual__1", NOW - timedelta(4), [stage(99)])
    page = get("/")
    assert page.text.count('class="regression"') == 1
    assert "25.0 s, usually 10.0 s" in text(page, "timings")
    assert "▲ slower" in text(page, "timings")


def test_periods_and_pages():
    fill(35)
    assert "Runs 175 " in text(get("/"), "runs")
    assert "Runs 29 " in text(get("/", days=30, dag="index_study"), "runs")
    pages = [text(get("/", dag="index_study", page=page), "runs") for page in (1, 2, 3)]
    runs = [re.findall(r"scheduled__\S+", page) for page in pages]
    assert len(runs[0]) == RUNS_A_PAGE
    assert sum(runs, []) == sorted(set(sum(runs, [])), reverse=True)  # noqa: RUF017
    assert (sum(map(len, runs)), "Older" in pages[1], "Older" in pages[2]) == (35, True, False)


def test_users_text_stays_text_in_pages_and_spreadsheets():
    figures = [attempt(1, "failed", "=1+" + HOSTILE), stage(1, HOSTILE)]
    store(HOSTILE, HOSTILE, NOW, figures)
    for page in (get("/", dag=HOSTILE), get("/run", dag=HOSTILE, run=HOSTILE)):
        assert page.text.count("<script") == 1
        assert text(page).count(HOSTILE) >= 4
        assert not re.search(r"(src|href)=.(https?:)?//", page.text)
    rows = list(csv.DictReader(io.StringIO(get("/figures.csv").text)))
    assert len(rows) == 2
    assert [row["error"] for row in rows if row["error"]] == ["'=1+" + HOSTILE]


def test_a_viewer_sees_only_the_dags_that_they_may_read():
    class Limited(Everyone):
        def may_read(self, dag_id):
            return dag_id == "open"

    for dag in ("open", "secret"):
        store(dag, "r", NOW, [stage(1), hits(3, 3)])
        RunFolder.of(dag, "r").write_text(REPORT, f"the {dag} report")
    for path in ("/", "/figures.csv"):
        assert "open" in get(path, Limited).text
        assert "secret" not in get(path, Limited).text + get(
            path, Limited, dag="secret"
        ).text.replace("dag=secret", "")
    report = get("/report", Limited, dag="open", run="r")
    assert report.text == "the open report"
    assert "sandbox" in report.headers["content-security-policy"]
    for path in ("/run", "/report"):
        assert get(path, Limited, dag="secret", run="r").status_code == 404


def test_the_link_to_a_report_that_is_not_there_shows_the_run():
    store("d", "a+b:c", NOW, [attempt(1, "running")])
    assert "This run has no report yet" in text(get("/report", dag="d", run="a+b:c"))


@pytest.mark.parametrize("query", [{"days": "x"}, {"days": 10**9}, {"page": 0}, {"dag": "\0"}])
def test_a_bad_query_is_refused(query):
    assert get("/", **query).status_code == 422


def test_an_outage_is_named_without_the_databases_address(monkeypatch):
    url = f"postgresql+psycopg://someone:hidden@127.0.0.1:{free_port()}/d"
    monkeypatch.setenv("DENDROFLOW_REPORTING_URL", url)
    page = get("/")
    assert (page.status_code, "out of reach" in page.text) == (503, True)
    assert "127.0.0.1" not in page.text
