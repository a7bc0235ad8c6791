"""Runs a DAG from the command line, and shows how it goes."""

import logging
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from dendroflow.orchestration.embedded import EmbeddedRun
from dendroflow.publishing.outputs import prepare_out, replace_files
from dendroflow.reporting.collect import collect
from dendroflow.settings import Settings
from dendroflow.storage.records import Attempt
from dendroflow.storage.runs import REPORT, RunFolder

log = logging.getLogger(__name__)


def run_dag(
    dag_id: str, config: Settings, out: Path, files: list[str], summary: Callable[[RunFolder], str]
) -> int:
    """Run the DAG and return the exit code. If it gets to its report, `out` gets `files` too."""
    files = [*files, REPORT]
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
        print(f"\n{summary(run.folder)}\n\nReport: {out.resolve() / REPORT}")
    if not run.succeeded:
        print(f"dendroflow: the run failed. See {run.log}", file=sys.stderr)
    return 0 if run.succeeded else 1


def run_single_job(
    dag_id: str,
    config: Settings,
    out: Path,
    files: list[str],
    lines: Callable[[dict[str, Any]], Iterable[str]],
) -> int:
    """`run_dag`, with a summary of the `lines` that the details of its one fit give."""

    def summary(folder: RunFolder) -> str:
        return "\n".join(lines(folder.results()[0].fits[0].details))

    return run_dag(dag_id, config, out, files, summary)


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
