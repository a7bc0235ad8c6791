from functools import partial

import pytest

from tests.pipelines.table.support import blank_page, run
from tests.reporting.conftest import database, postgres  # noqa: F401


@pytest.fixture
def blank_reports(monkeypatch):
    monkeypatch.setattr("dendroflow.pipelines.table.publish.render", blank_page)


@pytest.fixture
def night(tmp_path, blank_reports):
    return partial(run, tmp_path)
