import logging
import os
from pathlib import Path

import pytest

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
    from dendroflow.cli.session import local_spark

    # Airflow turns on INFO, and Py4J would then log at exit to a stream that pytest has closed.
    logging.getLogger("py4j").setLevel(logging.WARNING)
    with local_spark("local[2]", **{"spark.sql.shuffle.partitions": "2"}) as session:
        yield session
