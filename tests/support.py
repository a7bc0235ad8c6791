"""Helpers that several test modules share."""

import os
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import psutil
import pytest

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared/data"
BIN = Path(sys.executable).parent
READER_DAG = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("reader", schedule=Asset("dendroflow_{}"), is_paused_upon_creation=False):
    EmptyOperator(task_id="read")
"""


def missing(reason):
    """Skip a test that lacks data or a program, except in CI, where that is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def wait_for(condition, seconds, what):
    """Asks as often as a twentieth of a core allows, up to 20 times a second."""
    deadline, spent = time.monotonic() + seconds, time.thread_time()
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(min(max(20 * (time.thread_time() - spent), 0.05), 0.5))
        spent = time.thread_time()
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def python_driver(ancestor, job):
    """The Python process that runs `jobs/<job>.py` somewhere below the process `ancestor`."""
    for process in psutil.Process(ancestor).children(recursive=True):
        try:
            if process.cmdline()[1].endswith(f"jobs/{job}.py"):
                return process
        except (psutil.Error, IndexError):
            continue
    return None


def kill_tree(process):
    """End a process that the test started, with all that it started in turn."""
    if process.poll() is None:
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for each in filter(is_alive, family):
            each.kill()
    process.wait()


def dendroflow(home, *arguments, **variables):
    """Run the installed command."""
    return subprocess.run(
        [BIN / "dendroflow", *map(str, arguments)],
        env=os.environ | {"DENDROFLOW_HOME": str(home)} | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )


def run_stages(spark, config, folder, names=("generate", "ahc", "mllib", "evaluate")):
    """Run stages in this process, and return the last one's result."""
    from dendroflow.pipelines.experiment import evaluate, generate, study_fit
    from dendroflow.pipelines.harness import run_stage

    stages = {"generate": generate.run, "evaluate": evaluate.run}
    # Bisecting takes all its steps even once it has converged. test_paper.py has the usual 20.
    with mock.patch("dendroflow.pipelines.experiment.partitions.ITERATIONS", 4):
        for name in names:
            stage = stages.get(name, partial(study_fit.run, name))
            result = run_stage(name, stage, config, folder)
    return result
