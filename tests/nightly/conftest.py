from functools import partial

import pytest

from tests.nightly.support import run
from tests.reporting.conftest import database, postgres  # noqa: F401


@pytest.fixture
def night(tmp_path):
    return partial(run, tmp_path)
