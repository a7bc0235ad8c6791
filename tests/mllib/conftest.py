import pandas as pd
import pytest

from dendroflow.storage.arrays import write_part
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder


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
