"""Where a test makes its Delta or Iceberg table. tests/test_s3.py has another place."""

from typing import NamedTuple

import pytest


class Lake(NamedTuple):
    uri: str
    delta: dict
    """Storage options for a test's own writers."""
    iceberg: dict


@pytest.fixture
def lake(tmp_path):
    return Lake(str(tmp_path / "lake"), {}, {})
