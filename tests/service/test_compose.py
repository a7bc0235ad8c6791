"""docker-compose.yaml: as Compose reads it, and run as processes through two failures."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import proxy_bypass_environment

import httpx
import psycopg
import pytest
from playwright.sync_api import expect

from tests.service.stack import Stack, compose, configuration
from tests.service.support import PATIENCE, SCRIPT, Api, logged_in_browser, write_shops
from tests.support import READER_DAG, ROOT, python_driver, wait_for

DAG = "table_shops"


def test_the_file_is_valid_and_safe(tmp_path):
    services = configuration(tmp_path)[0]["services"]
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    assert [name for name in services if "healthcheck" not in services[name]] == ["first-setup"]
    assert "ports" not in services["spark-worker"], "replicas would fight over the port"
    ours = [service for name, service in services.items() if name != "postgres-db"]
    assert all(
        (each["image"], each["volumes"]) == (ours[0]["image"], ours[0]["volumes"]) for each in ours
    )
    # Compose accepts a build context that is not there.
    build = services["first-setup"]["build"]
    dockerfile = Path(build["context"], build["dockerfile"]).read_text()
    assert len(set(re.findall(r"python:?(3\.\d+)", dockerfile))) == 1


def test_behind_a_proxy_the_services_reach_one_another_directly(tmp_path):
    services = configuration(tmp_path)[0]["services"]
    for name in set(services) - {"postgres-db", "first-setup"}:
        variables, check = services[name]["environment"], services[name]["healthcheck"]["test"][1]
        assert variables["NO_PROXY"] == variables["no_proxy"]
        urls = [check, variables.get("AIRFLOW__CORE__EXECUTION_API_SERVER_URL", "")]
        for host in re.findall(r"http://([^/]+)", " ".join(urls)):
            assert proxy_bypass_environment(host, {"no": variables["no_proxy"]}), (name, host)


def test_no_secret_has_a_default(tmp_path):
    lines = subprocess.check_output([sys.executable, ROOT / "scripts/make-env"]).splitlines()
    assert len(lines) == 6
    for line in lines:
        (tmp_path / "env").write_bytes(b"\n".join(set(lines) - {line}))
        read = compose("--env-file", tmp_path / "env", "config", "--quiet")
        assert read.returncode
        assert line.decode().partition("=")[0] in read.stderr


@pytest.fixture
def stack(postgres, tmp_path):
    stack = Stack(tmp_path, postgres.rpartition(":")[2])
    server = postgres.replace("+psycopg", "")
    # What the postgres image does with the service's environment and configs.
    user = stack.file["services"]["postgres-db"]["environment"]["POSTGRES_USER"]
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {user} SUPERUSER LOGIN")
        admin.execute(f"CREATE DATABASE {user}")
        admin.execute(stack.file["configs"]["databases"]["content"])
        stack.admin, stack.reporting = admin, f"{server}/{user}"
        try:
            yield stack
        finally:
            for name in list(stack.processes):
                stack.kill(name)


@pytest.mark.slow
def test_a_scheduled_run_outlives_its_scheduler_and_the_reporting_database(stack, tmp_path):
    write_shops(tmp_path / "data/shops.csv")
    (tmp_path / "configs/shops.yaml").write_text("source: shops.csv\nid: shop\nk: 2..5\n")
    (tmp_path / "dags/reader.py").write_text(READER_DAG.format("other"))
    for name in ("first-setup", "spark-master", "airflow-api", "airflow-dags", "spark-worker"):
        stack.start(name)
    stack.use_class_archive()
    stack.await_ready("airflow-api")
    stack.await_ready("airflow-dags")
    api = Api(f"http://127.0.0.1:{stack.ports['8080']}", stack.secrets["ADMIN_PASSWORD"])
    # The shipped nightly DAGs would run too, for minutes.
    for dag in ("index_study", "mllib_comparison", "table_drifting_example"):
        api.await_dag(dag)
        api.client.patch(f"/api/v2/dags/{dag}", json={"is_paused": True}).raise_for_status()
    api.await_dag(DAG)
    stack.start("airflow-scheduler")
    stack.await_ready("airflow-scheduler")
    run = api.first_run(DAG)
    assert run.startswith("scheduled__")

    def job(name):
        ((scheduler, _),) = stack.processes["airflow-scheduler"]
        return wait_for(lambda: python_driver(scheduler.pid, name), PATIENCE, f"the {name} job")

    job("prepare")
    stack.admin.execute("ALTER DATABASE dendroflow ALLOW_CONNECTIONS false")
    job("cluster")
    assert api.client.get("/dendroflow/").status_code == 503
    stack.kill("airflow-scheduler")
    stack.start("airflow-scheduler")
    publish = f"dags/{DAG}/dagRuns/{quote(run)}/taskInstances/publish"
    api.until(lambda: api.get(publish)["state"] == "up_for_retry", "publish to miss the database")
    stack.admin.execute("ALTER DATABASE dendroflow ALLOW_CONNECTIONS true")
    assert api.ended(DAG, run) == "success"
    (event,) = api.get("assets/events")["asset_events"]
    assert event["name"] == "dendroflow_shops"

    code = "from dendroflow.orchestration.announce import announce; announce('other', {})"
    told = stack.run("airflow-scheduler", "python", "-c", code)
    assert told.returncode == 0, told.stderr
    assert api.ended("reader", api.first_run("reader")) == "success"

    with psycopg.connect(stack.reporting) as database:
        query = "SELECT task_id, attempt, state FROM dendroflow_report WHERE measure = %s"
        tries = database.execute(query, ["task_seconds"]).fetchall()
        assert sorted(each for each in tries if each[0] in ("prepare", "cluster", "publish")) == [
            ("cluster", 1, "failed"),
            ("cluster", 2, "success"),
            ("prepare", 1, "success"),
            ("publish", 1, "failed"),
            ("publish", 2, "success"),
        ]
        stages = database.execute(query, ["stage_seconds"]).fetchall()
        assert sorted(task for task, *_ in stages) == ["cluster", "prepare", "publish"]
        query = "SELECT value FROM dendroflow_report WHERE measure = 'cluster_size'"
        assert database.execute(query).fetchall() == [(40,)] * 3
        results = database.execute("SELECT run_id, folder FROM dendroflow_results").fetchall()
        assert results == [(run, event["extra"]["folder"])]

    master = httpx.get(f"http://127.0.0.1:{stack.ports['8081']}/json/", trust_env=False).json()
    assert master["aliveworkers"] == 2
    assert {"dendroflow-prepare", "dendroflow-cluster"} <= {
        app["name"] for app in master["completedapps"]
    }
    for worker in ("spark-worker-0", "spark-worker-1"):
        assert any((tmp_path / worker).glob("app-*/*/stderr")), "each worker ran an executor"

    with logged_in_browser(api) as page:
        page.get_by_role("link", name="Dendroflow", exact=True).click()
        frame = page.frame_locator("iframe")
        expect(frame.locator("#tables tr", has_text="shops.csv")).to_contain_text("3 clusters")
        frame.locator("#runs").get_by_role("link", name="Report").click()
        expect(frame.locator("body")).to_contain_text(SCRIPT)
        expect(frame.locator("body script")).to_have_count(0)
