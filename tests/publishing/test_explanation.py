import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dendroflow
from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.preparation import copying
from dendroflow.publishing import current
from dendroflow.publishing.explanation import explain
from dendroflow.publishing.results import Result
from tests.pipelines.table.support import day, groups
from tests.support import ROOT


def test_a_row_is_explained_as_it_was_whatever_becomes_of_its_source(night, tmp_path, capsys):
    table = groups().assign(noise=np.random.default_rng(0).normal(size=270))
    table.loc[3, ["x", "y", "z", "noise"]] = None
    night(table.query("id != 'a009'"), 0, k=3)
    night(table, 1, k=3)
    table.loc[9, ["x", "y", "z"]] = 9.5, 0, 3
    night(table, 2, k=3)
    rename("t", 1, "Big")
    for file in tmp_path.glob("*.csv"):
        file.unlink()
    found = explain("t", "a009")
    assert (str(found.cluster), found.second.id) == ("Big (1)", 0)
    assert found.cluster.probability + found.second.probability == pytest.approx(1, abs=0.01)
    assert (found.reasons[0].column, found.reasons[0].value) == ("x", "9.5")
    assert float(found.reasons[0].typical) == pytest.approx(12, abs=0.5)
    assert "noise" not in [each.column for each in found.reasons], found
    assert [(it.day, it.cluster and it.cluster.id) for it in found.earlier] == [
        (day(1), 0),
        (day(0), None),
    ]
    assert main(["explain", "t", "a009", "--date", str(day(1)), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cluster"]["id"] == 0
    with pytest.raises(InputError, match="because it has no value"):
        explain("t", "a003")
    with pytest.raises(InputError, match="known by their id"):
        explain("t", 9)


def test_rows_are_kept_for_the_latest_results_and_come_back_with_a_rerun(night, dendroflow_home):
    tables = [groups(a=60 + number, b=60) for number in range(3)]
    results = [night(table, number, k=2) for number, table in enumerate(tables)]
    assert [bool(each.explain("a001").reasons) for each in results] == [False, True, True]
    assert "not kept" in str(results[0].explain("a001"))
    with pytest.raises(InputError, match="not kept"):
        results[0].rows(0)
    assert night(tables[0], 0, k=2).rows(0)["id"].to_pylist() == tables[0].id[:60].tolist()
    withdraw("t", day(2))
    assert current("t").explain("a001").reasons
    night(tables[1], 1, k=2, keep_rows=0)
    assert not list(dendroflow_home.rglob("part-*"))


def test_a_clusters_rows_are_exported_across_parts_with_text_as_text(night, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "block_rows", lambda columns: 16)
    table = groups().sample(frac=1, random_state=0).assign(Cluster="=1+1")
    table.iloc[[0, 40], :3] = None
    night(table, 0, k=3)
    assert explain("t", "c001").cluster.id == 2
    expected = table.dropna().query("id.str.startswith('b')").reset_index(drop=True)
    for name, read in ("b.csv", pd.read_csv), ("b.parquet", pd.read_parquet):
        assert main(["export", "t", "1", "--out", str(tmp_path / name)]) == 0
        found = read(tmp_path / name).astype(dict.fromkeys("xyz", float))
        pd.testing.assert_frame_equal(found[[*"xyz", "id"]], expected[[*"xyz", "id"]])
        assert set(found.dendroflow_cluster) == {1}
        assert set(found.Cluster) == {"'=1+1" if name == "b.csv" else "=1+1"}
    before = Path(tmp_path / "b.csv").read_bytes()
    assert main(["export", "t", "0", "--out", str(tmp_path / "b.csv")]) == 2
    assert (tmp_path / "b.csv").read_bytes() == before


def test_a_result_of_release_0_2_0_gives_the_cluster_alone():
    result = Result(ROOT / "tests/pipelines/table/stored/1/mixture")
    first = result.labels().to_pylist()[0]
    found = result.explain(first["id"])
    assert (found.cluster.id, found.reasons) == (first["cluster"], []) and "not kept" in str(found)


def test_clusters_too_far_apart_for_a_probability_still_have_reasons():
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [1000, 0], [0, 3000], [5000, 3000]], [80, 70, 60, 50], axis=0)
    frame = pd.DataFrame(rng.normal(centres), columns=["near", "far"])
    found = dendroflow.cluster(frame, k=4).explain(1)
    assert (found.cluster.id, found.second.id, found.reasons[0].column) == (0, 1, "near")
