"""The DAG's structure and operating policy, and the parts that need no running Airflow."""

import json
import os
import runpy
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dendroflow.home import shipped
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.pipelines.form_text import from_text
from dendroflow.reporting.collect import collect
from dendroflow.reporting.summary import latest_runs
from dendroflow.sources.files import find_files
from dendroflow.spark.settings import spark_settings
from tests.orchestration.support import context_with


def test_operating_policy(dags):
    assert "index_study" in dags
    for dag in dags.values():
        assert dag.description and dag.doc_md
        assert not dag.catchup
        assert dag.max_active_runs == 1
        assert "dendroflow" in dag.tags, "the report's link goes by this tag"
        assert all(dag.params.get_param(name).description for name in dag.params), dag.dag_id
        for task in dag.tasks:
            assert task.retries >= 1
            assert timedelta(0) < task.execution_timeout < timedelta(hours=12)


def test_the_studys_structure(dags):
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    dag = dags["index_study"]
    assert dag.schedule == "0 2 * * *"
    assert {task.task_id: task.upstream_task_ids for task in dag.tasks} == {
        "generate": set(),
        "ahc": {"generate"},
        "mllib": {"generate"},
        "evaluate": {"ahc", "mllib"},
        "report": {"evaluate"},
        "collect": {"ahc", "mllib", "report"},
        "succeeded": {"report"},
    }
    rules = {task.task_id: task.trigger_rule for task in dag.leaves}
    assert rules == {"collect": "all_done", "succeeded": "all_success"}
    for name in ("generate", "ahc", "mllib", "evaluate"):
        assert isinstance(dag.get_task(name), SparkSubmitOperator)
        assert dag.get_task(name).application == str(
            shipped(f"jobs/{name}.py").resolve(strict=True)
        )


def test_every_setting_is_a_param(dags):
    params = dags["index_study"].params
    assert StudyConfig.parse(from_text(StudyConfig, params.validate())) == StudyConfig()
    assert set(params) == set(StudyConfig.model_fields)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sigma", -1), ("linkage", "mean"), ("true_ks", [1]), ("seed", "x"), ("dimensions", [])],
)
def test_the_form_refuses_a_bad_value(dags, name, value):
    from airflow.sdk.exceptions import ParamValidationError

    with pytest.raises(ParamValidationError):
        dags["index_study"].params.get_param(name).resolve(value)


@pytest.mark.parametrize(
    ("dag", "name", "value"),
    [
        ("cluster_table", "k", "five"),
        ("cluster_table", "path", None),
        ("table_drifting_example", "k", "five"),
        ("index_study", "true_ks", "three"),
        ("index_study", "true_ks", ""),
    ],
)
def test_a_form_refuses_bad_text_before_a_run(dags, dag, name, value):
    from airflow.sdk.exceptions import ParamValidationError

    with pytest.raises(ParamValidationError):
        dags[dag].params.get_param(name).resolve(value)


def test_no_field_gets_airflows_json_editor(dags):
    for dag in dags.values():
        for name in dag.params:
            schema = dag.params.get_param(name).schema
            kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
            assert kind != "object", name
            assert kind != "array" or schema["items"]["type"] == "string", name


def test_parsing_imports_nothing_heavy():
    code = """
import runpy, sys
for path in sys.argv[1:]:
    runpy.run_path(path)
heavy = {"dendroflow.web", "duckdb", "matplotlib", "numba", "pandas", "pyarrow", "pyspark", "scipy"}
print(heavy & set(sys.modules))
"""
    files = [*shipped("dags").glob("*.py"), *shipped("plugins").glob("*.py")]
    printed = subprocess.check_output([sys.executable, "-c", code, *files], env=environment())
    assert printed.splitlines()[-1] == b"set()"


@pytest.mark.parametrize("spelling", [None, "spark://local[*]"], ids=["missing", "unreadable"])
def test_a_missing_connection_is_an_error_and_never_yarn(dags, monkeypatch, spelling):
    from airflow.sdk.exceptions import AirflowFailException
    from airflow.secrets.environment_variables import EnvironmentVariablesBackend

    from dendroflow.orchestration.operators import DendroflowStageOperator

    if spelling:
        monkeypatch.setenv("AIRFLOW_CONN_ABSENT", spelling)
    monkeypatch.setattr(
        "airflow.sdk.execution_time.supervisor.ensure_secrets_backend_loaded",
        lambda: [EnvironmentVariablesBackend()],
    )
    with pytest.raises(AirflowFailException, match="Create the Airflow connection absent"):
        DendroflowStageOperator(task_id="ahc", conn_id="absent").execute(context_with({}))


@pytest.fixture
def submitted(dags, monkeypatch, tmp_path):
    """Gives the settings that a form's values lead to, in a DAG whose own data lies anywhere."""
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    from dendroflow.orchestration.operators import DendroflowStageOperator
    from dendroflow.orchestration.wiring import dendroflow_dag

    monkeypatch.setattr(SparkSubmitOperator, "execute", lambda self, context: None)

    def submit(**form):
        with dendroflow_dag("dag", StudyConfig(data=str(tmp_path / "own"))) as dag:
            task = DendroflowStageOperator(task_id="generate")
        task.execute(context_with(dag.params.dump() | form))
        return json.loads(task.application_args[1].removeprefix("--config="))

    return submit


def test_a_forms_path_is_confined_but_the_dags_own_is_not(submitted, tmp_path, dendroflow_home):
    from airflow.sdk.exceptions import AirflowFailException

    assert submitted()["data"] == str(tmp_path / "own")
    assert submitted(data="tables")["data"] == str(dendroflow_home / "data/tables")
    for path in (str(tmp_path), str(tmp_path / "own/below"), "../server"):
        with pytest.raises(AirflowFailException, match="outside the data folders"):
            submitted(data=path)


def test_generated_data_is_seeded_by_the_runs_date(submitted):
    assert submitted(data=None)["seed"] == 20310203


@pytest.mark.parametrize(
    ("master", "is_local"),
    [("local", True), ("local[*]", True), ("localhost", False), ("local-spark", False)],
)
def test_only_a_local_master_gets_one_machines_settings(master, is_local):
    assert ("spark.driver.bindAddress" in spark_settings(master)) == is_local


def scheduler_row(operator, number=1):
    names = {"dag_id": "dag", "run_id": "run", "task_id": "ahc", "try_number": number}
    start = datetime(2031, 1, 1, tzinfo=UTC)
    times = {"start_date": start, "end_date": start + timedelta(seconds=4)}
    return SimpleNamespace(operator=operator, **names, **times)


def test_an_event_outlives_an_outage_of_the_database(dags, monkeypatch, tmp_path):
    from dendroflow.orchestration import listener

    with monkeypatch.context() as outage:
        outage.setenv("DENDROFLOW_REPORTING_URL", f"sqlite:///{tmp_path}")
        listener.on_task_instance_failed(scheduler_row("DendroflowStageOperator"), "killed")
    assert latest_runs(1) == []
    collect("dag", "run")
    assert [(row.state, row.value, row.error) for row in latest_runs(1)[0]] == [
        ("failed", 4, "killed")
    ]


def test_a_task_that_was_marked_failed_says_so_and_not_how_its_job_died(dags):
    from dendroflow.orchestration import listener

    for error in ("TaskInstance's state was manually set to `failed`.", RuntimeError("code -9")):
        listener.on_task_instance_failed(scheduler_row("DendroflowStageOperator"), error)
    assert [row.error for row in latest_runs(1)[0]] == ["Someone marked it as failed in Airflow"]


def test_a_scheduled_job_yields_the_cores_to_a_triggered_one(dags, monkeypatch):
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    steps, dag = [], dags["index_study"]
    monkeypatch.setattr(os, "nice", steps.append)
    monkeypatch.setattr(SparkSubmitOperator, "execute", lambda _, it: steps.append(it["run_id"]))
    for run in ("manual__1", "scheduled__1"):
        dag.get_task("generate").execute(context_with(dag.params.dump()) | {"run_id": run})
    assert steps == ["manual__1", 15, "scheduled__1"]
    assert dags["cluster_table"].tasks[0].priority_weight > dag.tasks[0].priority_weight


def test_a_chosen_k_lasts_until_the_files_changes():
    from dendroflow.pipelines.table.chosen_k import keep_k, with_chosen_k
    from dendroflow.pipelines.table.settings import TableConfig

    first, edited = TableConfig(source="t.csv", k="2..9"), TableConfig(source="t.csv", k="2..5")
    keep_k("t", first, "4")
    assert [with_chosen_k("t", each).k for each in (first, edited, first)] == ["4", "2..5", "2..9"]


def test_a_try_that_was_killed_with_its_scheduler_does_not_run_for_ever(dags):
    from dendroflow.orchestration import listener

    for number in (1, 2):
        listener.on_task_instance_running(scheduler_row("DendroflowStageOperator", number))
    assert [(row.attempt, row.state, row.error) for row in latest_runs(1)[0]] == [
        (1, "failed", "Interrupted"),
        (2, "running", None),
    ]


def test_a_skipped_task_does_not_run_for_ever(dags):
    from airflow.listeners.listener import get_listener_manager

    task, manager = scheduler_row("DendroflowAnnounceOperator"), get_listener_manager()
    manager.hook.on_task_instance_running(previous_state=None, task_instance=task)
    manager.hook.on_task_instance_skipped(previous_state=None, task_instance=task)
    assert [row.state for row in latest_runs(1)[0]] == ["skipped"]


def test_schedules_and_dates_are_in_airflows_time_zone(dags, monkeypatch):
    import pendulum
    from airflow.sdk.definitions import dag as definition

    from dendroflow.orchestration.operators import run_day
    from dendroflow.orchestration.wiring import dendroflow_dag

    monkeypatch.setattr(definition.settings, "TIMEZONE", pendulum.timezone("Asia/Tokyo"))
    dag = dendroflow_dag("dag", StudyConfig(), schedule="0 3 * * *")
    assert dag.timezone.name == dag.timetable.timezone.name == "Asia/Tokyo"
    three_there = datetime(2031, 2, 2, 18, tzinfo=UTC)
    run = SimpleNamespace(logical_date=None, run_after=three_there)
    assert str(run_day({"dag": dag, "dag_run": run})) == "2031-02-03"


def test_workers_share_the_example_table_as_they_share_their_runs(dags, monkeypatch, tmp_path):
    monkeypatch.setenv("DENDROFLOW_RUNS", f"memory://{tmp_path}")

    def task_on(worker, task_id):
        monkeypatch.setenv("DENDROFLOW_HOME", str(tmp_path / worker))
        return runpy.run_path(shipped("dags/drifting_example.py"))["dag"].get_task(task_id)

    context = context_with({}, datetime(2025, 1, 2, tzinfo=UTC))
    task_on("one", "generate").execute(context)
    (file,) = find_files(task_on("another", "prepare").configure(context).source.path)
    assert file.name == "customers-2025-01-02.csv"


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"table": "parquet.`/any/file.parquet`"}, "not a name"),
        ({"table": "IDENTIFIER('csv.`/etc/hosts`')"}, "not a name"),
        ({"table": "delta.`{date:/any}`"}, "not a name"),
        ({"path": "{date:..}/reporting.db"}, "outside the data folders"),
        ({"path": "{date:/any}/t.csv"}, "outside the data folders"),
        ({"format": {"path": "/any/t.csv"}}, "exactly one of"),
        ({"query": "SELECT 1"}, "a form's query needs one"),
    ],
)
def test_the_table_form_reaches_nothing_outside(dags, monkeypatch, form, message):
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
    from airflow.sdk.exceptions import AirflowFailException

    monkeypatch.setattr(SparkSubmitOperator, "execute", lambda self, context: None)
    dag = dags["cluster_table"]
    context = context_with(dag.params.dump() | form, datetime(2025, 1, 2, tzinfo=UTC))
    with pytest.raises(AirflowFailException, match=message):
        dag.get_task("prepare").execute(context)


def test_other_peoples_tasks_are_left_alone(dags, dendroflow_home):
    from dendroflow.orchestration import listener
    from dendroflow.orchestration.page import ReportLink

    theirs = SimpleNamespace(dag=SimpleNamespace(tags={"etl"}))
    assert not ReportLink().get_link(theirs, ti_key=SimpleNamespace(dag_id="etl", run_id="run"))
    listener.on_task_instance_success(scheduler_row("BashOperator"))
    assert not dendroflow_home.exists()


def test_the_embedded_airflow_never_takes_the_users_own_database(monkeypatch):
    monkeypatch.setitem(os.environ, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "sqlite:////theirs.db")
    assert "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" not in environment()
