"""What the provider's own hook submits, to a `spark-submit` that only notes its arguments."""

import json
import os
import sys

import pytest

from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.storage.records import DataSet, StageResult
from dendroflow.storage.runs import RunFolder
from tests.orchestration.support import context_with

PROGRAM = f"""#!{sys.executable}
import json, sys
json.dump(sys.argv[1:], open(sys.argv[0] + ".json", "w"))
print("application_1_0001, exit code: 0")
"""
CLUSTER_MODE = {"deploy-mode": "cluster"}
KUBERNETES = "k8s://https://127.0.0.1:6443"


@pytest.fixture
def submit(dags, monkeypatch, tmp_path):
    from dendroflow.orchestration.operators import DendroflowStageOperator

    (program := tmp_path / "spark-submit").write_text(PROGRAM)
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def submit(task=None, params=None, **connection):
        monkeypatch.setenv(
            "AIRFLOW_CONN_DENDROFLOW_SPARK", json.dumps({"conn_type": "spark"} | connection)
        )
        (task or DendroflowStageOperator(task_id="generate")).execute(context_with(params or {}))
        return json.loads((tmp_path / "spark-submit.json").read_text())

    return submit


@pytest.fixture
def hook_module(dags):
    from airflow.providers.apache.spark.hooks import spark_submit

    return spark_submit


def test_yarns_driver_gets_its_settings_whole(submit, dendroflow_home):
    params = {"noise_label": '{{HOME}} <LOG_DIR> $(HOME) "}}\\'}
    arguments = submit(params=params, host="yarn", extra=CLUSTER_MODE)
    assert arguments[:2] == ["--master", "yarn"]
    assert f"spark.yarn.appMasterEnv.DENDROFLOW_HOME={dendroflow_home}" in arguments
    assert not any(each.startswith("--task") for each in arguments), "it is not the task's child"
    config = arguments[-1].removeprefix("--config=")
    assert not any(mark in config for mark in ("{{", "}}", "<", "$"))
    assert StudyConfig.parse(json.loads(config)).noise_label == params["noise_label"]


def test_a_killed_task_kills_its_yarn_application_without_the_rest_api(submit, monkeypatch):
    from dendroflow.orchestration.operators import DendroflowStageOperator

    task = DendroflowStageOperator(task_id="generate")
    submit(task, host="yarn", extra=CLUSTER_MODE)
    assert task._hook._yarn_application_id
    killed = []
    monkeypatch.setattr(task._hook, "on_kill", lambda: killed.append(True))
    task.on_kill()
    assert killed


def test_kubernetes_names_the_provider_that_it_lacks(submit, hook_module, monkeypatch):
    from airflow.sdk.exceptions import AirflowFailException

    monkeypatch.delattr(hook_module, "kube_client", raising=False)
    with pytest.raises(AirflowFailException, match="apache-airflow-providers-cncf-kubernetes"):
        submit(host=KUBERNETES)


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_kubernetes_gets_no_setting_of_one_machine(submit, hook_module, monkeypatch, mode):
    monkeypatch.setattr(hook_module, "kube_client", object(), raising=False)
    arguments = submit(host=KUBERNETES, extra={"deploy-mode": mode})
    assert arguments[:2] == ["--master", KUBERNETES]
    assert not any("spark.driver." in each for each in arguments)
    assert arguments[-1].startswith("--task") == (mode == "client")


def test_a_standalone_cluster_cannot_run_the_driver(submit):
    from airflow.sdk.exceptions import AirflowFailException

    with pytest.raises(AirflowFailException, match="only on YARN and Kubernetes"):
        submit(host="spark://127.0.0.1:7077", extra=CLUSTER_MODE)


@pytest.mark.parametrize(
    ("host", "port", "master"),
    [
        ("local[2]", None, "local[2]"),
        ("local-spark", 7077, "spark://local-spark:7077"),
        ("local", 7077, "spark://local:7077"),
    ],
)
def test_a_sweep_sizes_the_heap_only_on_one_machine(submit, host, port, master):
    from dendroflow.orchestration.comparison import DendroflowSweepOperator

    datasets = [DataSet(name="t", table="t", columns=["x"], rows=9, dimensions=1)]
    prepared = StageResult(stage="prepare", seconds=1, config={}, versions={}, datasets=datasets)
    RunFolder.of("dag", "run").commit(prepared)
    task = DendroflowSweepOperator(task_id="kmeans")
    arguments = submit(task, ComparisonConfig().model_dump(), host=host, port=port)
    assert arguments[1] == master
    assert any("spark.driver." in each for each in arguments) == (port is None)


def test_on_a_cluster_the_prepare_job_may_go_on_to_write_the_result(submit, dendroflow_home):
    from dendroflow.orchestration.tables import DendroflowPrepareOperator
    from dendroflow.pipelines.table.head_start import DRAFT_OPTION
    from dendroflow.pipelines.table.settings import TableConfig

    table = "t", TableConfig.parse({"source": str(dendroflow_home / "data/t.parquet")})
    task = DendroflowPrepareOperator(task_id="prepare", table=table)
    arguments = submit(task, {"date": "2026-01-01"}, host="yarn")
    job = next(at for at, each in enumerate(arguments) if each.endswith("jobs/prepare.py"))
    assert arguments[job + 1 : job + 4] == [DRAFT_OPTION, "dag", "run"]
