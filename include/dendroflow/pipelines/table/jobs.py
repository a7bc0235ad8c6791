"""A table's two jobs. Starting one takes long, so each goes on with the next tasks' work if it may.

`prepare` finishes a small table on a local master. On a cluster, it goes on to cluster a large one.
Whichever job does that also writes the result, while it has the executors.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from dendroflow.core.runner import Threads
from dendroflow.pipelines import harness
from dendroflow.pipelines.table import head_start, prepare
from dendroflow.pipelines.table.records import night_of
from dendroflow.pipelines.table.settings import Night
from dendroflow.spark.stored_rows import rows_of_run
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)


def prepare_job() -> None:
    small, large = _run_after(head_start.OPTION), _run_after(head_start.DRAFT_OPTION)

    def go_on(folder: RunFolder) -> None:
        with _leaving_faults():
            if small and not folder.has_large_datasets():
                _cluster(folder)
                _publish(folder, small)
            elif large and _runs_as_tasks(folder):
                _cluster(folder)
                _draft(large, folder)

    # With a local master only a catalog needs a session, which takes seconds to start.
    harness.main(
        "prepare", prepare.run, Night, lambda it: not small or bool(it.source.table), go_on
    )


def cluster_job() -> None:
    from dendroflow.pipelines.table import cluster

    draft = partial(_draft, _run_after(head_start.DRAFT_OPTION))
    harness.main("cluster", cluster.run, Night, then=draft)


def _run_after(option: str) -> list[str]:
    """The DAG's ID and the run's, if the arguments begin with this option."""
    if sys.argv[1:2] != [option]:
        return []
    run, sys.argv[1:] = sys.argv[2:4], sys.argv[4:]
    return run


@contextmanager
def _leaving_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Its own task meets the fault again, and then names it or retries.
        log.warning("Leaving the rest to the next tasks: %s", error)


def _runs_as_tasks(folder: RunFolder) -> bool:
    return not isinstance(rows_of_run(folder).runner, Threads)


def _cluster(folder: RunFolder) -> None:
    from dendroflow.pipelines.table import cluster

    pa.default_memory_pool().release_unused()  # The fit is the driver's peak.
    harness.run_stage("cluster", cluster.run, night_of(folder), folder)
    head_start.leave(folder, "cluster", {})


def _publish(folder: RunFolder, run: list[str]) -> None:
    from dendroflow.pipelines.table.publish import publish

    head_start.leave(folder, "publish", head_start.about(publish(*run)))


def _draft(run: list[str], folder: RunFolder) -> None:
    with _leaving_faults():
        if run and _runs_as_tasks(folder):
            from dendroflow.pipelines.table.publish import draft_ahead

            draft_ahead(folder, *run)
