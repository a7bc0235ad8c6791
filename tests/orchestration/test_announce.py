"""A command's Asset events, in real Airflow databases. tests/service runs the DAG that listens."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from dendroflow.orchestration.announce import announce
from dendroflow.orchestration.embedded import airflow_environment
from tests.support import READER_DAG

SET_UP = """
from airflow.__main__ import main
import sys
for sys.argv[1:] in ["db", "migrate"], ["dags", "reserialize"]:
    main()
"""
QUEUED = """
SELECT target_dag_id, asset_event.extra FROM asset_dag_run_queue
JOIN asset_event ON asset_event.id = asset_event_id
"""


def queued(airflow):
    with sqlite3.connect(airflow / "airflow.db") as database:
        return [(dag, json.loads(extra)) for dag, extra in database.execute(QUEUED)]


def test_with_no_airflow_nothing_is_started_or_made(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", None)
    assert announce("shop", {}) == []
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "unused"))
    assert announce("shop", {}) == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_each_airflow_queues_the_dag_that_listens(dendroflow_home, tmp_path, monkeypatch):
    ours, theirs = dendroflow_home / "server", tmp_path / "theirs"
    (tmp_path / "reader.py").write_text(READER_DAG.format("shop"))
    variables = airflow_environment(ours) | {"AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SET_UP], env=variables, check=True)
    theirs.mkdir()
    for file in ours.glob("airflow.db*"):
        shutil.copy(file, theirs)
    monkeypatch.setenv("AIRFLOW_HOME", str(theirs))
    extra = {"table": "shop", "folder": None}
    assert announce("shop", extra) == [
        "the Airflow of `dendroflow up`",
        f"the Airflow in {theirs}",
    ]
    assert queued(ours) == queued(theirs) == [("reader", extra)]

    absent = tmp_path / "absent.db"
    monkeypatch.setitem(os.environ, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{absent}")
    with pytest.raises(OSError, match=r"no database in .*absent.db. Told the Airflow of `dendro"):
        announce("undeclared", {})
    assert not absent.exists()
    assert len(queued(ours)) == 1
