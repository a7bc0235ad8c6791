"""Runs a DAG from the command line, and shows how it goes."""

import logging
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from dendroflow.cli.outputs import prepare_out, replace_files
from dendroflow.orchestration.embedded import EmbeddedRun
from dendroflow.reporting.collect import collect
from dendroflow.settings import Settings
from dendroflow.storage.records import Attempt
from dendroflow.storage.runs import REPORT

log = logging.getLogger(__name__)


def run_dag(dag_id: str, config: Settings, out: Path, files: Sequence[str]) -> EmbeddedRun:
    """Run the DAG to its end. If it got as far as its report, copy `files` into `out`."""
    # Refuse an unusable --out now, not after Airflow and Spark have run.
    prepare_out(out, files, config.paths())
    run = EmbeddedRun(dag_id, config)
    print(f"Starting Airflow. Log: {run.log}", flush=True)
    try:
        with closing(run.follow()) as news:
            for each in news:
                if isinstance(each, str):
                    print(f"    {each}", flush=True)
                else:
                    _show(each)
    finally:
        _record(run)

    # The results stand even when the last task could not record them.
    if run.folder.exists(REPORT):
        replace_files(run.folder, files, out, outdated=())
    if not run.succeeded:
        print(f"dendroflow: the run failed. See {run.log}", file=sys.stderr)
    return run


def _show(attempt: Attempt) -> None:
    name = attempt.task_id + (f" (try {attempt.number})" if attempt.number > 1 else "")
    if attempt.state != "running":
        verb = "done in" if attempt.state == "success" else f"{attempt.state} after"
        reason = ": " + attempt.error.split("\n")[0][:300] if attempt.error else ""
        print(f"  {name:<18}{verb} {attempt.seconds:.1f} s{reason}", flush=True)
    elif sys.stdout.isatty():
        # The line that tells of the end overwrites this one.
        print(f"  {name:<18}running", end="\r", flush=True)


def _record(run: EmbeddedRun) -> None:
    """An interrupted run never reaches its collect task."""
    try:
        if not run.succeeded:
            collect(run.dag_id, run.run_id)
    except SQLAlchemyError as error:
        log.warning("The reporting table is out of reach: %s", str(error).split("\n")[0])
