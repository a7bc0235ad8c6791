"""Runs a stage and commits its output: in this process, or as a spark-submit job.

A stage is a function of settings and a run's folder. If it needs Spark, it calls `get_spark`.
"""

import argparse
import json
import logging
import os
import platform
import socket
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import distributions, version
from pathlib import PurePath
from typing import TypeVar

import dendroflow
from dendroflow.errors import InputError
from dendroflow.home import absolute
from dendroflow.settings import Settings
from dendroflow.storage.records import Outcome, StageResult
from dendroflow.storage.runs import RunFolder

Config = TypeVar("Config", bound=Settings)
Stage = Callable[[Config, RunFolder], Outcome]


def run_stage(name: str, stage: Stage[Config], config: Config, folder: RunFolder) -> StageResult:
    """Run `stage`, and commit its output by writing its result file."""
    folder.begin(name)
    _check_inputs(config, folder)
    started = time.perf_counter()
    outcome = stage(config, folder)
    result = StageResult(
        **dict(outcome),
        stage=name,
        seconds=time.perf_counter() - started,
        config=config.model_dump(mode="json"),
        versions={
            "dendroflow": dendroflow.__version__,
            "python": platform.python_version(),
            **_spark_version(),
            "numpy": version("numpy"),
            "numba": version("numba"),
        },
    )
    folder.commit(result)
    return result


def _spark_version() -> dict[str, str]:
    """spark-submit brings a PySpark of its own. A command need not import any, or have any."""
    if imported := sys.modules.get("pyspark"):
        return {"spark": imported.__version__}
    installed = next(iter(distributions(name="pyspark")), None)
    return {"spark": installed.version} if installed else {}


def _check_inputs(config: Settings, folder: RunFolder) -> None:
    for path in config.paths():
        if _resolved(path).is_relative_to(_resolved(folder.uri())):
            raise InputError(f"{path} lies in the run's folder, which a run empties: move it")


def _resolved(place: str) -> PurePath:
    path = absolute(place, ".")
    return PurePath(path if "://" in path else os.path.realpath(path))


def main(
    name: str,
    stage: Stage[Config],
    model: type[Config],
    needs_spark: Callable[[Config], bool] = lambda _: True,
    then: Callable[[RunFolder], None] = lambda _: None,
) -> None:
    """`then` runs once the stage is committed, in the same session."""
    from dendroflow.parent_watchdog import exit_with
    from dendroflow.spark.jvm.session import start_session

    parser = argparse.ArgumentParser(description=f"Dendroflow's {name} stage")
    parser.add_argument("--folder", required=True, help="a run's or a new folder: path or URI")
    parser.add_argument("--config", required=True, type=json.loads, help="the settings, as JSON")
    parser.add_argument("--task", default="", metavar="HOST:PID", help="end with this process")
    arguments = parser.parse_args()

    host, _, pid = arguments.task.rpartition(":")
    exit_with(int(pid) if host == socket.gethostname() else os.getppid())
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("dendroflow").setLevel(logging.INFO)
    # No data passes between Spark and pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")

    folder = RunFolder(arguments.folder)
    try:
        folder.claim()
        config = model.parse(arguments.config)
        with start_session({}) if needs_spark(config) else nullcontext():
            run_stage(name, stage, config, folder)
            then(folder)
    except InputError as error:
        if folder.is_run():
            folder.refuse(name, str(error))
        sys.exit(str(error))
