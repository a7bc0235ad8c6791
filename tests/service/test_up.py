"""`dendroflow up` in a real browser. The tests share one server, and the last one stops it."""

import csv
import io
import json
import os
import re
import signal
import socket
import stat
import subprocess
from ipaddress import ip_address
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.page import Everyone
from dendroflow.web.app import create_app
from tests.service import analyst
from tests.service.support import PATIENCE, SCRIPT, Api, Watch, log_in, logged_in_browser
from tests.support import (
    BIN,
    ROOT,
    dendroflow,
    free_port,
    is_alive,
    kill_tree,
    python_driver,
    wait_for,
)

pytestmark = pytest.mark.slow

# No run but the tests' own, and no parsing beside it. The log server's port is one that we hold.
SETTINGS = """
[core]
auth_manager = tests.service.auth.ReaderOfOneDag
simple_auth_manager_users = admin:admin,reader:viewer
[scheduler]
use_job_schedule = False
[dag_processor]
min_file_process_interval = 3600
[logging]
worker_log_server_port = {}
"""


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("home"), free_port()
    output = tmp_path_factory.mktemp("output") / "up.txt"
    with socket.socket() as closed, output.open("w") as file:
        closed.bind(("127.0.0.1", 0))
        (home / "server").mkdir()
        (home / "server/airflow.cfg").write_text(SETTINGS.format(closed.getsockname()[1]))
        (home / "server/passwords.json").write_text('{"reader": "a test"}')
        analyst.write_nightly_table(home)
        (old := home / "server/logs/dag_id=old/attempt=1.log").parent.mkdir(parents=True)
        old.touch()
        os.utime(old, (0, 0))
        command = [BIN / "dendroflow", "up", "--port", str(port)]
        variables = os.environ | {"DENDROFLOW_HOME": str(home)}
        variables["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], str(ROOT)])
        process = subprocess.Popen(command, env=variables, stdout=file, stderr=file)
        try:
            watch = Watch(process.pid)
            wait_for(lambda: "Ctrl-C" in output.read_text() or process.poll(), PATIENCE, "up")
            assert process.poll() is None, output.read_text()
            password = json.loads((home / "server/passwords.json").read_text())["admin"]
            api = Api(f"http://127.0.0.1:{port}", password)
            yield SimpleNamespace(home=home, process=process, output=output, api=api, watch=watch)
        finally:
            kill_tree(process)


@pytest.fixture(scope="module")
def page(up):
    with logged_in_browser(up.api) as page:
        yield page


@pytest.fixture(scope="module")
def study(up, page):
    """The ID of a finished study, triggered from the form, whose ahc job was killed once."""
    up.api.await_dag("index_study")
    page.goto("/dags/index_study")
    page.get_by_role("button", name="Trigger").first.click()
    page.get_by_role("spinbutton", name="points_per_cluster").fill("20")
    page.get_by_role("spinbutton", name="k_max").fill("4")
    page.locator("#element_true_ks").clear()
    page.keyboard.type("[3]")
    page.locator("#element_dimensions").fill("8")
    trigger(page).click()
    run = up.api.first_run("index_study")
    given = up.api.get(f"dags/index_study/dagRuns/{quote(run)}")["conf"]
    assert (given["true_ks"], given["dimensions"], given["k_max"]) == ("[3]", "8", 4)
    page.goto("about:blank")  # An open UI keeps the API server busy.
    wait_for(lambda: python_driver(up.process.pid, "ahc"), PATIENCE, "the ahc job").kill()
    up.api.until(lambda: recorded(up, run, "fit_seconds"), "the first fits")
    assert ("collect", "1") not in attempts(up, run), "the listener should have recorded these"
    assert up.api.ended("index_study", run) == "success"
    return run


def trigger(page):
    return page.get_by_role("dialog").get_by_role("button", name="Trigger", exact=True)


def recorded(up, run, measure):
    text = up.api.client.get("/dendroflow/figures.csv", params={"run": run}).text
    return [row for row in csv.DictReader(io.StringIO(text)) if row["measure"] == measure]


def attempts(up, run):
    rows = recorded(up, run, "task_seconds")
    return {(row["task_id"], row["attempt"]): row["state"] for row in rows}


def test_it_says_how_to_log_in_and_keeps_its_secrets(up):
    said = up.output.read_text()
    assert up.api.url in said
    assert str(up.home / "server/passwords.json") in said
    for name in ("passwords.json", "airflow.cfg", "airflow.db"):
        assert stat.S_IMODE((up.home / "server" / name).stat().st_mode) == 0o600
    for log in [up.output, *(up.home / "logs/server").iterdir()]:
        assert up.api.password not in log.read_text()


def test_its_logs_do_not_grow_without_end(up):
    log, text = up.home / "logs/server/api-server.log", "a line\n" * 2_000_000
    with log.open("a") as file:
        file.write(text)
    wait_for(lambda: log.stat().st_size < len(text), 30, "the log to be rotated")
    assert text[:7000] in log.with_suffix(".log.1").read_text()
    wait_for(lambda: not (up.home / "server/logs/dag_id=old").exists(), 30, "an old log to go")
    up.api.get("version")
    wait_for(lambda: "/api/v2/version" in log.read_text(), 30, "a new line")


def test_a_second_server_is_refused(up, tmp_path):
    again = dendroflow(up.home, "up", "--port", free_port())
    assert (again.returncode, "already running" in again.stderr) == (2, True)
    beside = dendroflow(tmp_path, "up", "--port", up.api.url.rpartition(":")[2])
    assert (beside.returncode, "Choose another with --port" in beside.stderr) == (2, True)


def test_without_a_login_every_route_refuses(up):
    routes = create_app(Everyone).openapi()["paths"]
    assert {"/", "/report", "/figures.csv"} <= set(routes)
    with httpx.Client(base_url=f"{up.api.url}/dendroflow", trust_env=False, timeout=120) as nobody:
        for route, method in ((path, each) for path in routes for each in routes[path]):
            assert nobody.request(method, route, params={"dag": "d"}).status_code == 401
            wrong = nobody.request(method, route, headers={"Cookie": "_token=wrong"})
            assert wrong.status_code in (401, 403)
        for route in ("/docs", "/redoc", "/openapi.json"):
            assert nobody.get(route).status_code == 404


def test_the_page_shows_a_studys_hits_and_timings_in_both_themes(up, page, study):
    once = {(name, "1"): "success" for name in ("generate", "mllib", "evaluate", "report")}
    twice = {("ahc", "1"): "failed", ("ahc", "2"): "success"}
    assert attempts(up, study).items() >= (once | twice).items()
    assert len(recorded(up, study, "fit_seconds")) == 2

    page.goto("/")
    page.get_by_role("link", name="Dendroflow", exact=True).click()
    frame = page.frame_locator("iframe")
    expect(frame.locator("#runs tr", has_text=study)).to_contain_text("success")
    row = frame.locator("#hits tr", has_text=re.compile(r"^\s*ahc\s*silhouette"))
    expect(row).to_contain_text("1 / 1")
    for name in ("generate stage", "evaluate stage", "ahc algorithm", "bisecting_kmeans algorithm"):
        expect(frame.locator("#timings figure", has_text=name)).to_contain_text(re.compile(r"\d s"))
    for theme, paper in [("dark", "rgb(22, 29, 45)"), ("light", "rgb(255, 255, 255)")]:
        page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
        page.reload()
        expect(frame.locator("html")).to_have_css("background-color", paper)
    with page.expect_download() as download:
        frame.get_by_role("link", name="Timings and hits as CSV").click()
    assert ",hits,0,ahc,,silhouette,3,1.0,1," in download.value.path().read_text()


def test_a_task_shows_its_log_and_links_to_the_report(up, page, study):
    page.goto("/plugin/dendroflow")
    page.frame_locator("iframe").locator("#runs tr", has_text=study).get_by_text("Logs").click()
    page.locator('a[href*="/runs/"][href$="/tasks/evaluate"]').last.click()
    expect(page.get_by_text("Spark-Submit cmd").first).to_be_visible()
    page.get_by_role("link", name="Details").click()
    page.get_by_role("link", name="Dendroflow report").click()
    expect(page.frame_locator("iframe").locator("svg").first).to_be_visible()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(study)


def test_a_forms_path_stays_in_the_data_folders_and_its_text_stays_text(up, page, study, tmp_path):
    path = f"{tmp_path}/{{{{ absent }}}}{SCRIPT}"
    up.api.trigger("index_study", "outside", data=path)
    assert up.api.ended("index_study", "outside") == "failed"
    assert [key for key in attempts(up, "outside") if key[0] != "collect"] == [("generate", "1")]
    page.goto("/dendroflow/run?dag=index_study&run=outside")
    expect(page.get_by_role("alert")).to_contain_text(f"{path} is outside the data folders")


@pytest.fixture
def own_results(up, monkeypatch):
    monkeypatch.setenv("DENDROFLOW_HOME", str(up.home))


@pytest.mark.usefixtures("own_results")
def test_an_analyst_uploads_a_table_and_works_with_its_clusters(up, page, tmp_path):
    analyst.one_off_table(up.api, page, tmp_path)


@pytest.mark.usefixtures("own_results")
def test_an_analyst_repairs_a_nightly_table(up, page, postgres):
    analyst.nightly_table(up.api, page, f"{postgres}/postgres")


def test_airflows_own_form_refuses_early_takes_typed_json_and_leads_to_the_cause(up, page):
    def send(k):
        page.goto("/dags/cluster_table")
        page.get_by_role("button", name="Trigger").first.click()
        expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"shops.2025-01-01.csv"))
        expect(trigger(page)).to_be_disabled()
        page.locator("#element_path").fill("/outside.csv")
        page.locator("#element_names").press_sequentially('{"0": "Regulars"}')
        page.locator("#element_k").fill(k)
        trigger(page).click()

    send("five")
    expect(page.get_by_text("Invalid input for param k").first).to_be_visible()
    send("5")
    page.wait_for_url("**/runs/**")
    (run,) = up.api.get("dags/cluster_table/dagRuns", conf_contains="outside")["dag_runs"]
    assert run["conf"]["names"] == {"0": "Regulars"}
    page.locator('a[href$="/plugin/dendroflow_run"]').click()
    cause = page.frame_locator("iframe").get_by_role("alert")
    expect(cause).to_contain_text("/outside.csv is outside the data folders")


def test_a_reader_of_one_dag_sees_its_table_alone_and_can_do_nothing(up, study):
    reader = Api(up.api.url, "a test", "reader").client
    everything, own = (each.get("/dendroflow/").text for each in (up.api.client, reader))
    for name in ("drifting_example", "index_study", "cluster_table"):
        assert (name in everything, name in own) == (True, False)
    shops = reader.get("/dendroflow/table?name=shops").raise_for_status().text
    assert 'method="post"' not in shops
    for route, methods in create_app(Everyone).openapi()["paths"].items():
        for method, table in ((one, each) for one in methods for each in ("shops", "stores")):
            dag, run = ("table_shops", "stopped") if table == "shops" else ("index_study", study)
            query = {"name": table, "dag": dag, "run": run, "file": "labels.csv", "number": 1}
            query |= {"cluster": 0, "day": "2025-01-01"}
            answer = reader.request(
                method, f"/dendroflow{route}", params=query, follow_redirects=True
            )
            is_open = route in ("/", "/figures.csv") or (table == "shops" and route != "/new")
            assert answer.status_code in ([200] if is_open and method == "get" else [403, 404])


def test_an_ended_session_leads_to_the_login_page_and_back(up, page):
    page.goto("/plugin/dendroflow")
    (link := page.frame_locator("iframe").get_by_role("link", name="shops", exact=True)).wait_for()
    page.context.clear_cookies()
    link.click()
    page.wait_for_url("**/auth/login**")
    log_in(page, up.api)
    expect(page.frame_locator("iframe").locator("h1")).to_contain_text("Dendroflow")
    page.goto("about:blank")


def test_every_dag_is_unpaused_and_nightly_ones_have_a_next_run(up, study):
    dags = {dag["dag_id"]: dag for dag in up.api.get("dags")["dags"]}
    assert not any(dag["is_paused"] for dag in dags.values())
    assert dags["index_study"]["next_dagrun_run_after"]
    assert up.api.get("importErrors")["total_entries"] == 0


def test_a_killed_scheduler_is_started_again(up):
    leaders = psutil.Process(up.process.pid).children()
    (scheduler,) = next(each for each in leaders if "scheduler" in each.cmdline()).children()
    workers = scheduler.children()
    scheduler.kill()
    wait_for(lambda: "scheduler stopped, and was started" in up.output.read_text(), 120, "news")
    assert workers
    assert not any(map(is_alive, workers))


def test_it_listens_on_loopback_only_and_stops_mid_job_with_no_process_left(up, study):
    up.api.trigger("index_study", "stopped")
    wait_for(lambda: python_driver(up.process.pid, "generate"), PATIENCE, "a job")
    family = {*psutil.Process(up.process.pid).children(recursive=True), *up.watch.processes}
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(120) == 0
    assert list(filter(is_alive, family)) == []

    assert "java" in {name for name, _ in up.watch.listeners}
    for name, address in up.watch.listeners:
        assert ip_address(address.removeprefix("::ffff:")).is_loopback, name
