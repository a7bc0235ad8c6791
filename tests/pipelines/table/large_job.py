"""Runs nights on a cluster as if their tables were large. Its arguments: MASTER FOLDER.

The first task that labels the part in the middle writes its process's ID to FOLDER/labelling, and
waits to be killed.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from dendroflow.pipelines.table import labelling

LABEL = labelling._label
FILES, FILE_ROWS = 8, 500


def label_or_wait(mark, preparer, model, part):
    counts = LABEL(preparer, model, part)
    if part.start == FILES // 2 * FILE_ROWS and not mark.exists():
        mark.with_suffix(".tmp").write_text(str(os.getpid()))
        mark.with_suffix(".tmp").rename(mark)
        time.sleep(600)
    return counts


def planned(folder, name, number):
    from dendroflow.pipelines.table.planning import plan_night
    from dendroflow.pipelines.table.settings import Switches, TableConfig
    from tests.pipelines.table.support import day

    settings = {"source": str(folder / f"night-{number}"), "sample": 300, "outcome": "left"}
    return plan_night(TableConfig.parse(settings | {"k": "2..5"}), name, day(number), Switches())


def main(master, folder):
    from benchmarks.local_cluster import SETTINGS
    from dendroflow.pipelines.harness import run_stage
    from dendroflow.pipelines.table import jobs, prepare, publish
    from dendroflow.preparation import copying
    from dendroflow.spark import stored_rows
    from dendroflow.spark.session import local_spark
    from dendroflow.storage.runs import RunFolder
    from tests.pipelines.table import large_job

    stored_rows.CLUSTER_FROM_ROWS = copying.GROUP_ROWS = FILE_ROWS
    labelling._label = partial(large_job.label_or_wait, folder / "labelling")
    settings = SETTINGS | {"spark.python.daemon.module": "tests.spark_daemon"}
    with local_spark(master, **settings):
        for number in 0, 1:
            run = RunFolder.of("dag", f"run{number}")
            run_stage("prepare", prepare.run, planned(folder, "spread", number), run)
            jobs._cluster(run)
            publish.draft_ahead(run, "dag", f"run{number}")
            if not number:
                with patch.object(publish, "fill", None):  # It has only to commit the draft.
                    publish.publish("dag", f"run{number}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
