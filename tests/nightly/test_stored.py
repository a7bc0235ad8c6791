"""Results that earlier releases wrote. Never write these again: add a folder for a new format."""

from pathlib import Path
from shutil import copytree

import pytest
from dendroflow.reporting.history import History, commit

from dendroflow.nightly.results import Result
from tests.nightly.support import events, groups, ids_by_group, planned

STORED = sorted(Path(__file__).with_name("stored").glob("*/*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_result_labels_rows_and_is_followed(night, tmp_path, stored):
    result = Result(copytree(stored, tmp_path / "stored"))
    table = groups(a=8, b=10, c=12).assign(kind=["p", "q"] * 15)
    assert result.model.assign(table)["cluster"].to_pylist() == [0] * 8 + [1] * 10 + [2] * 12
    assert commit(planned(tmp_path, table, 0), History(), result.uri(), 3, "dag", "run")
    following = night(table, 1, k=3)
    assert (ids_by_group(following), events(following)) == ({"a": 0, "b": 1, "c": 2}, [])
    assert following.manifest.clusters[1].name == "Bees"
