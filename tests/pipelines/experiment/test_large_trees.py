"""The AHC stage on one large data set: summarised, and on a real master with two workers."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import dendroflow
from benchmarks.local_cluster import SETTINGS, kill_family, local_cluster
from dendroflow.home import shipped
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.reporting.collect import collect
from dendroflow.storage.arrays import (
    read_columns,
    read_partitions,
    read_points,
    read_references,
    read_tree,
)
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.runs import RunFolder
from tests.class_archive import cluster_jvm_options
from tests.support import python_driver, run_stages, wait_for

DATA = {"true_ks": [7], "dimensions": [20], "points_per_cluster": 12_000, "seed": 1}


def test_past_the_budget_every_row_is_labelled_from_a_summary(spark, dendroflow_home):
    folder = RunFolder.of("index_study", "summarised")
    config = StudyConfig(**DATA, budget_core_minutes=0.001, micro_clusters=500)
    (fit,) = run_stages(spark, config, folder, ["generate", "ahc"]).fits
    (dataset,) = folder.datasets()
    assert fit.details["summarised_as"] == 500
    assert "summarised as 500 micro-clusters" in folder.progress()
    collect("index_study", "summarised")
    with closing(sqlite3.connect(dendroflow_home / "reporting.db")) as database:
        query = "SELECT value, size FROM dendroflow_report WHERE measure = 'summarised_as'"
        assert database.execute(query).fetchall() == [(500, dataset.rows)]
    found = read_partitions(folder, "ahc", dataset)[7]
    assert adjusted_rand_score(found, read_references(folder, dataset)[0]) == 1
    leaves = read_columns(folder, f"trees/{dataset.name}.leaves.parquet").to_pandas().to_numpy()
    assert leaves[:, -1].sum() == dataset.rows
    expected = dendroflow.linkage(leaves[:, :-1], weights=leaves[:, -1])
    np.testing.assert_array_equal(read_tree(folder, dataset), expected)


@pytest.mark.slow
def test_a_cluster_that_loses_its_driver_and_a_worker_gives_the_same_tree(
    spark, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", cluster_jvm_options())
    # Enough rows that several passes follow the first checkpoint.
    config = StudyConfig(**DATA | {"points_per_cluster": 6000}, distributed=True)
    folder = RunFolder(tmp_path / "run")
    (dataset,) = run_stages(spark, config, folder, ["generate"]).datasets
    expected = dendroflow.linkage(read_points(folder, dataset))
    store, log = CheckpointFile(folder, f"checkpoints/ahc/{dataset.name}"), tmp_path / "job.log"

    with local_cluster(tmp_path) as cluster:
        settings = SETTINGS | {"spark.log.level": "INFO"}
        command = ["spark-submit", f"--master={cluster.url}"]
        command += [f"--conf={key}={value}" for key, value in settings.items()]
        command += [shipped("jobs/ahc.py"), f"--folder={folder.uri()}"]
        command += [f"--config={config.model_dump_json()}"]

        def submit():
            with log.open("w") as output:
                return subprocess.Popen(command, env=environment(), stdout=output, stderr=output)

        def both_have_worked():
            finished = [line for line in log.read_text().splitlines() if "Finished task" in line]
            return all(any(f"(executor {n})" in line for line in finished) for n in (0, 1))

        job = submit()
        try:
            wait_for(store.load, 240, "the first checkpoint")
            os.kill(python_driver(job.pid, "ahc").pid, signal.SIGKILL)
            assert job.wait(60) != 0
            saved = store.load()["merges.made"][0]

            job = submit()
            wait_for(both_have_worked, 240, "tasks on both workers")
            kill_family(cluster.workers[0])
            assert job.wait(300) == 0
        finally:
            kill_family(job)

    assert "Lost executor" in log.read_text()
    (fit,) = folder.result("ahc").fits
    assert fit.details["distributed"]
    assert 0 < fit.details["resumed_merges"] == saved < dataset.rows - 1
    np.testing.assert_array_equal(read_tree(folder, dataset), expected)
