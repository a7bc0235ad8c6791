"""A table's whole night in this process, with no Airflow."""

from datetime import UTC, datetime

import pyarrow as pa

from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table import cluster, prepare
from dendroflow.pipelines.table.destinations import update_destination
from dendroflow.pipelines.table.publish import Published, publish
from dendroflow.pipelines.table.settings import Night
from dendroflow.reporting.collect import collect
from dendroflow.spark.session import ending_new_session
from dendroflow.storage.commands import command_lock
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import RECORDS, drop_working_files, tidy_runs_beside

DAG_ID = "cluster_command"


def prepare_and_cluster(night: Night, folder: RunFolder) -> None:
    with ending_new_session():
        for name, stage in ("prepare", prepare.run), ("cluster", cluster.run):
            run_stage(name, stage, night, folder)
            pa.default_memory_pool().release_unused()


def run_night(night: Night) -> Published:
    run_id = f"manual__{datetime.now(UTC).isoformat()}"
    folder = RunFolder.of(DAG_ID, run_id)
    tidy_runs_beside(folder, night.keep_working_days)
    with command_lock(folder):
        try:
            prepare_and_cluster(night, folder)
            published = publish(DAG_ID, run_id)
        finally:
            # Nothing resumes a command. A failed gate may point to the rejects.
            drop_working_files(folder, RECORDS | {"rejects"})
    collect(DAG_ID, run_id)
    if night.destination:
        update_destination(published.history, night.destination)
    return published
