"""The AHC job under a real spark-submit, killed midway."""

import os
import signal
import socket
import subprocess

import numpy as np
import psutil
import pytest

import dendroflow
from dendroflow.home import shipped
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.spark.settings import spark_settings
from dendroflow.storage.arrays import read_points, read_tree
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.runs import RunFolder
from tests.support import is_alive, kill_tree, python_driver, run_stages, wait_for

pytestmark = pytest.mark.slow
SETTINGS = {"true_ks": [3], "dimensions": [4], "points_per_cluster": 4000, "seed": 1}


def submit(folder, config):
    """Start the job below a shell, which stands in for the Airflow task."""
    options = [f"--conf={key}={value}" for key, value in spark_settings("local").items()]
    command = ["spark-submit", "--master=local[2]", *options, shipped("jobs/ahc.py")]
    command += [f"--folder={folder.uri()}", f"--config={config.model_dump_json()}"]
    task = f'"$@" --task={socket.gethostname()}:$$; exit $?'
    return subprocess.Popen(["sh", "-c", task, "task", *command], env=environment())


@pytest.mark.parametrize("victim", ["task", "jvm"])
def test_a_killed_job_leaves_nothing_running_and_resumes_to_the_same_tree(spark, tmp_path, victim):
    folder = RunFolder(tmp_path)
    (dataset,) = run_stages(spark, StudyConfig(**SETTINGS), folder, ["generate"]).datasets
    unbroken = dendroflow.linkage(read_points(folder, dataset))
    store = CheckpointFile(folder, f"checkpoints/ahc/{dataset.name}")

    def merges_saved():
        return int((store.load() or {"merges.made": [0]})["merges.made"][0])

    # A checkpoint after every merge keeps the driver busy, and far from any Spark call.
    task = submit(folder, StudyConfig(**SETTINGS, checkpoint_every=1))
    try:
        wait_for(lambda: merges_saved() >= 20, 180, "checkpoints")
        family = psutil.Process(task.pid).children(recursive=True)
        driver = python_driver(task.pid, "ahc")
        os.kill(task.pid if victim == "task" else driver.ppid(), signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, family)), 15, "the driver and the JVM to end")
    finally:
        kill_tree(task)
    saved = merges_saved()
    assert 20 <= saved < dataset.rows - 1
    assert not folder.exists("results/ahc.json")

    run_stages(spark, StudyConfig(**SETTINGS), folder, ["ahc"])
    assert folder.result("ahc").fits[0].details["resumed_merges"] == saved
    np.testing.assert_array_equal(read_tree(folder, dataset), unbroken)
    assert folder.names("checkpoints/ahc") == []
