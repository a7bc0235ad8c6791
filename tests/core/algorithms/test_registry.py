"""One line in the registry gives an algorithm its places."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from dendroflow import choose_k
from dendroflow.core.algorithms import ALGORITHMS, AlgorithmEntry, Use, algorithms_for
from dendroflow.errors import InputError
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.experiment import (
    comparison_prepare,
    comparison_report,
    comparison_sweep,
    partitions,
    study_report,
)
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.study_settings import StudyConfig, fit_stages
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.settings import TableConfig
from dendroflow.reporting.collect import collect
from dendroflow.storage.runs import RunFolder
from tests.pipelines.table.support import groups, ids_by_group, labels, run
from tests.support import run_stages

DESCRIBE_TASKS = """
import json, os, runpy
from dendroflow.core.algorithms import ALGORITHMS, AlgorithmEntry
from dendroflow.home import shipped

ALGORITHMS["plugged"] = AlgorithmEntry("Plugged", "plugged:labels")
found = []
for name in ("index_study", "mllib_comparison"):
    dag = runpy.run_path(str(shipped(f"dags/{name}.py")))["report"].dag
    task = dag.get_task("plugged")
    assert os.path.exists(task.application)
    job = os.path.basename(task.application)
    found.append([job, task.arguments, sorted(task.downstream_task_ids)])
assert "plugged" in dag.params["algorithms"]
print(json.dumps(found))
"""


@pytest.fixture(params=["labels", "models"])
def _plugged(request, monkeypatch):
    entry = AlgorithmEntry("Plugged", f"tests.core.algorithms.plugged:{request.param}")
    monkeypatch.setitem(ALGORITHMS, "plugged", entry)


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_can_win_the_choice_of_k(monkeypatch):
    rows = groups()[list("xyz")]
    assert {"plugged k=2", "ward k=2"} <= set(choose_k(rows, 2, resamples=0).candidates.index)
    for name in list(ALGORITHMS)[:-1]:
        monkeypatch.delitem(ALGORITHMS, name)
    choice = choose_k(rows, "2..4", resamples=2)
    assert (choice.winner, choice.stability.tolist()) == ("plugged k=3", [1, 1, 1])


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_can_be_named_by_a_table(tmp_path):
    assert "plugged" in TableForm.model_json_schema()["properties"]["algorithm"]["enum"]
    table = groups()
    result = run(tmp_path, table, 0, k=3, algorithm="plugged")
    assert result.manifest.algorithm == "plugged"
    assert ids_by_group(result) == {"a": 0, "b": 1, "c": 2}
    assert result.model.assign(table)["cluster"].to_pylist() == labels(result)[table["id"]].tolist()


def reported(dag_id, home, measure):
    collect(dag_id, "run")
    query = "SELECT * FROM dendroflow_report WHERE algorithm = 'plugged' AND measure = ?"
    return pd.read_sql(query, f"sqlite:///{home}/reporting.db", params=(measure,))


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_takes_part_in_the_study(spark, dendroflow_home, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "mllib_bisecting_kmeans", ALGORITHMS["ward"])  # For speed.
    config = StudyConfig(true_ks=[3], dimensions=[6], points_per_cluster=30, k_max=4, seed=5)
    folder = RunFolder.of("index_study", "run")
    run_stages(spark, config, folder, ["generate", *fit_stages(), "evaluate"])
    hits = reported("index_study", dendroflow_home, "hits").set_index("index_name")["value"]
    assert hits["silhouette"] == 1
    assert reported("index_study", dendroflow_home, "fit_seconds")["task_id"].item() == "plugged"
    assert "Plugged" in study_report.render(folder, "run")


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_takes_part_in_the_comparison(spark, dendroflow_home, monkeypatch):
    monkeypatch.setattr(partitions, "LARGE_ROWS", 100)
    data = {"generated_rows": 300, "generated_clusters": 3, "seed": 1}
    config = ComparisonConfig(algorithms=["plugged"], ks=[2, 3], labels=True, **data)
    folder = RunFolder.of("mllib_comparison", "run")
    run_stage("prepare", comparison_prepare.run, config, folder)
    run_stage("plugged", partial(comparison_sweep.run, "plugged"), config, folder)
    found = pd.read_parquet(folder.path("labels/generated/plugged"))["k3"]
    assert adjusted_rand_score(np.repeat(range(3), 100), found) == 1
    assert "Scores of Plugged" in comparison_report.render(folder, "run")
    table = pd.read_csv(folder.path("comparison.csv"))
    assert table[["k", "fitted_rows"]].values.tolist() == [[2, 100], [3, 100]]
    stored = reported("mllib_comparison", dendroflow_home, "cohesion").sort_values("k")
    assert stored["value"].tolist() == pytest.approx(table["cohesion"].tolist())


@pytest.mark.slow
def test_a_new_algorithm_gets_a_task_in_each_experiment():
    printed = subprocess.check_output([sys.executable, "-c", DESCRIBE_TASKS], env=environment())
    assert json.loads(printed.splitlines()[-1]) == [
        ["study_fit.py", ["plugged"], ["collect", "evaluate"]],
        ["comparison_sweep.py", ["plugged"], ["collect", "report", "succeeded"]],
    ]


def test_a_table_cannot_name_an_algorithm_that_is_only_a_candidate():
    with pytest.raises(
        InputError,
        match="'ward' is not one of auto, ahc, kmeans, mixture, latent_classes, spectral, ",
    ):
        TableConfig.parse({"source": "t.csv", "algorithm": "ward"})


def test_experiments_know_mllibs_algorithms_by_their_short_names():
    assert list(algorithms_for(Use.STUDY)) == ["ahc", "bisecting_kmeans"]
    compared = algorithms_for(Use.COMPARISON)
    assert list(compared) == ["ahc", "kmeans", "bisecting_kmeans", "gaussian_mixture"]
    assert compared["kmeans"].takes == "spark"


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_entry_names_code_that_exists(name):
    assert callable(ALGORITHMS[name].load())


def test_the_registry_is_read_without_a_numeric_library():
    code = "import sys, dendroflow.core.algorithms; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
