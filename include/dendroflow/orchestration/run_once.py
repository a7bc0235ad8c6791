"""The child process of `EmbeddedRun`: migrates Airflow's database and runs one DAG to its end."""

import gc
import json
import sys
from datetime import datetime

from airflow.utils.cli import get_bagged_dag
from airflow.utils.db import check_migrations, upgradedb
from filelock import FileLock

from dendroflow.home import home
from dendroflow.parent_watchdog import exit_with


def main(dag_id: str, moment: str, config: str, parent: str) -> int:
    exit_with(int(parent))
    with FileLock(home() / "migration.lock"):
        try:
            check_migrations(timeout=1)
        except TimeoutError:
            upgradedb()
    now = datetime.fromisoformat(moment)
    # With no bundle named, it would store every DAG, which `test` does again.
    dag = get_bagged_dag(bundle_names=["dags-folder"], dag_id=dag_id)
    run = dag.test(run_after=now, logical_date=now, run_conf=json.loads(config))
    return 0 if run.state == "success" else 1


if __name__ == "__main__":
    # Airflow makes a million lasting objects. Collecting among them took a quarter of the time.
    gc.set_threshold(50_000)
    code = main(*sys.argv[1:])
    gc.freeze()
    sys.exit(code)
