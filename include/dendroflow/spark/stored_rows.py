"""Decides where the passes over a table's rows run: on threads, or as a cluster's tasks."""

import logging
import os
from functools import lru_cache

from dendroflow.core.runner import Runner, Threads
from dendroflow.spark.session import get_spark, has_cluster, spark_runner
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import part_sizes, stored_rows
from dendroflow.storage.parts import Parts

log = logging.getLogger(__name__)
CLUSTER_FROM_ROWS = 1_000_000
"""Below this, starting the tasks takes longer than the driver would."""


def runner_for(rows: int, *folders: Folder) -> Runner:
    """For passes over so many rows that read or write these folders, which must exist."""
    if rows < CLUSTER_FROM_ROWS or not has_cluster():
        return Threads()
    application = get_spark().sparkContext.applicationId
    is_shared = all(_is_shared(each.uri(), application) for each in folders)
    return spark_runner() if is_shared else Threads()


def rows_of_run(folder: Folder) -> Parts:
    sizes = part_sizes(folder)
    return stored_rows(folder, runner_for(sum(sizes.values()), folder), sizes)


@lru_cache(16)
def _is_shared(uri: str, application: str) -> bool:
    """Executors would otherwise write to their own disks."""
    runner = spark_runner()
    if not (is_seen := all(runner.map(_is_seen, uri, range(runner.slots)))):
        log.warning("The executors cannot reach %s, so the driver does their work on it", uri)
    return is_seen


def _is_seen(uri: str, _: int) -> bool:
    try:
        folder = Folder(uri)
        return os.access(folder.path(), os.R_OK | os.W_OK) if folder.is_local else folder.exists("")
    except (OSError, ValueError, ImportError):  # No right to it, or no reader for its protocol.
        return False
