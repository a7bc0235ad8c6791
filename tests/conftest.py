import logging
import os
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from dendroflow.storage.arrays import write_part
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder
from tests.databases import database, postgres  # noqa: F401
from tests.pipelines.table.support import blank_page, run
from tests.support import SHARED_DATA, missing


@pytest.fixture(autouse=True)
def dendroflow_home(tmp_path, monkeypatch):
    """No test touches the state of the person who runs it."""
    monkeypatch.setenv("DENDROFLOW_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session", autouse=True)
def _own_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("DENDROFLOW_", "AIRFLOW_")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared_data() -> Path:
    if not SHARED_DATA.is_dir():
        missing(f"the public data is not in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def spark():
    from dendroflow.spark.session import local_spark

    # Airflow turns on INFO, and Py4J would then log at exit to a stream that pytest has closed.
    logging.getLogger("py4j").setLevel(logging.WARNING)
    with local_spark("local[2]", **{"spark.sql.shuffle.partitions": "2"}) as session:
        yield session


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "a run")


@pytest.fixture
def store(folder):
    """Stores an array as a data set, in parts of `part_rows`."""

    def stored(points, part_rows=10**6):
        table = pd.DataFrame(points).add_prefix("x")
        for part, start in enumerate(range(0, len(table), part_rows)):
            write_part(folder, "t", part, table[start : start + part_rows])
        rows, width = table.shape
        return DataSet(name="t", table="t", columns=list(table), rows=rows, dimensions=width)

    return stored


@pytest.fixture
def blank_reports(monkeypatch):
    monkeypatch.setattr("dendroflow.pipelines.table.publish.render", blank_page)


@pytest.fixture
def night(tmp_path, blank_reports):
    return partial(run, tmp_path)
