"""The `cluster` job, which goes on to write a large table's result while it has the executors."""

import logging
import sys

from dendroflow.core.runner import Threads
from dendroflow.pipelines import harness
from dendroflow.pipelines.table import cluster, head_start
from dendroflow.pipelines.table.settings import Night
from dendroflow.spark.stored_rows import rows_of_run
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)


def main() -> None:
    run: list[str] = []
    if sys.argv[1:2] == [head_start.DRAFT_OPTION]:
        run, sys.argv[1:] = sys.argv[2:4], sys.argv[4:]
    harness.main("cluster", cluster.run, Night, then=lambda folder: _draft(folder, run))


def _draft(folder: RunFolder, run: list[str]) -> None:
    if not run or isinstance(rows_of_run(folder).runner, Threads):
        return
    from dendroflow.pipelines.table.publish import draft_ahead

    try:
        draft_ahead(folder, *run)
    except Exception as error:
        # Its own task meets the fault again, and then names it or retries.
        log.warning("Leaving the result to the task publish: %s", error)
