"""The `prepare` job, which goes on to cluster and publish a small table if its task allows."""

import logging
import sys

from dendroflow.pipelines import harness
from dendroflow.pipelines.table import head_start, prepare
from dendroflow.pipelines.table.records import night_of
from dendroflow.pipelines.table.settings import Night
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)


def main() -> None:
    run: list[str] = []
    if sys.argv[1:2] == [head_start.OPTION]:
        run, sys.argv[1:] = sys.argv[2:4], sys.argv[4:]
    # With a local master only a catalog needs a session, which takes seconds to start.
    harness.main("prepare", prepare.run, Night, lambda night: not run or bool(night.source.table))
    if run and not RunFolder.of(*run).has_large_datasets():
        try:
            _finish(*run)
        except Exception as error:
            # Its own task meets the fault again, and then names it or retries.
            log.warning("Leaving the rest to the next tasks: %s", error)


def _finish(dag_id: str, run_id: str) -> None:
    from dendroflow.pipelines.table import cluster
    from dendroflow.pipelines.table.publish import publish

    folder = RunFolder.of(dag_id, run_id)
    harness.run_stage("cluster", cluster.run, night_of(folder), folder)
    head_start.leave(folder, "cluster", {})
    head_start.leave(folder, "publish", head_start.about(publish(dag_id, run_id)))
