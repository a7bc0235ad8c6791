import gc
import logging
import os
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from dendroflow.pipelines.table.choice import decide
from dendroflow.storage.arrays import write_part
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder
from tests.class_archive import archive_options
from tests.databases import database, postgres  # noqa: F401
from tests.pipelines.table.support import blank_page, no_rules, run
from tests.support import ROOT, SHARED_DATA, missing

# Workers take whole files in this order, so that none starts a long one as the others finish.
# Neighbours start together: a file that mostly waits stands beside ones that compute.
LONGEST = [
    "service/test_compose.py",
    "pipelines/experiment/test_paper.py",
    "core/test_metrics.py",
    "core/choice/test_choose_k.py",
    "core/trees/test_linkage.py",
    "service/test_up.py",
    "pipelines/table/test_nights.py",
    "pipelines/experiment/test_comparison.py",
    "pipelines/experiment/test_large_trees.py",
    "pipelines/table/test_large_tables.py",
    "cli/test_dag_commands.py",
    "pipelines/table/test_repair.py",
    "orchestration/test_tables.py",
    "pipelines/stream/test_streaming.py",
    "pipelines/experiment/test_stages.py",
    "core/trees/test_sigkill.py",
    "pipelines/experiment/test_killed_job.py",
    "pipelines/table/test_publish.py",
    "pipelines/table/test_value_gates.py",
    "publishing/test_sequences.py",
    "cli/test_cluster.py",
    "pipelines/graph/test_power_iteration.py",
    "pipelines/topics/test_lda.py",
    "test_s3.py",
]


def pytest_configure():
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(items):
    places = {ROOT / "tests" / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_collection_finish():
    gc.freeze()  # The collector need not visit the imported modules again.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture, since those of a module may start Spark."""
    if "spark" in item.fixturenames or item.get_closest_marker("slow"):
        os.environ["SPARK_SUBMIT_OPTS"] = archive_options()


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
        patch.setenv("PYTHONPATH", str(ROOT / "tests/startup"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def shared_data() -> Path:
    if not SHARED_DATA.is_dir():
        missing(f"the public data is not in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from dendroflow.spark.session import local_spark

    # Airflow turns on INFO, and Py4J would then log at exit to a stream that pytest has closed.
    logging.getLogger("py4j").setLevel(logging.WARNING)
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.daemon.module": "tests.spark_daemon",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    with local_spark("local[2]", **settings) as session:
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
    monkeypatch.setattr("dendroflow.pipelines.table.draft.render", blank_page)
    monkeypatch.setattr("dendroflow.pipelines.table.draft.rules_of_run", no_rules)


@pytest.fixture
def one_level(monkeypatch):
    """Only the recommended level is offered, so that a test can tell which ID comes next."""

    def decide_one(*arguments, **more):
        found = decide(*arguments, **more)
        return found._replace(levels=[found.levels[found.recommended]], recommended=0)

    monkeypatch.setattr("dendroflow.pipelines.table.cluster.decide", decide_one)


@pytest.fixture
def night(tmp_path, blank_reports, one_level):
    return partial(run, tmp_path)
