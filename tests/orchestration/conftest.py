import pytest

from dendroflow.home import shipped
from dendroflow.orchestration.embedded import environment


@pytest.fixture(scope="module")
def dags(tmp_path_factory):
    """Airflow reads its settings on import, so the tests import it only after this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DENDROFLOW_HOME", str(tmp_path_factory.mktemp("home")))
        for name, value in environment().items():
            patch.setenv(name, value)
        from airflow.dag_processing.dagbag import DagBag

        bag = DagBag(shipped("dags"))
        assert bag.import_errors == {}
        yield bag.dags
