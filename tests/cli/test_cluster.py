"""`dendroflow cluster`, `assign`, `current` and `example`."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from dendroflow.cli import main
from tests.pipelines.table.support import groups
from tests.support import dendroflow


@pytest.fixture
def cluster(tmp_path, monkeypatch, blank_reports):
    monkeypatch.chdir(tmp_path)

    def run(table, *options, file="data.csv"):
        if isinstance(table, pd.DataFrame):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            table.to_csv(file, index=False)
        assert (
            main(["cluster", file if isinstance(table, pd.DataFrame) else str(table), *options])
            == 0
        )
        return pd.read_parquet("out/labels.parquet")

    return run


def manifest(tmp_path):
    return json.loads((tmp_path / "out/result.json").read_text())


def test_the_installed_command_needs_no_jvm(tmp_path, dendroflow_home):
    groups().to_csv(tmp_path / "t.csv", index=False)
    arguments = "cluster", tmp_path / "t.csv", "--out", tmp_path / "out"
    done = dendroflow(dendroflow_home, *arguments, SPARK_HOME=str(tmp_path / "no-spark"))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("3 clusters in 270 rows:")
    found = pd.read_parquet(tmp_path / "out/labels.parquet")
    assert found[["id", "cluster"]].to_dict("list") == {
        "id": list(groups().id),
        "cluster": [0] * 120 + [1] * 90 + [2] * 60,
    }
    assert not list(dendroflow_home.glob("runs/*/*/tables"))


def test_penguins(cluster, shared_data):
    birds = pd.read_csv(shared_data / "tables/penguins.csv")
    found = cluster(birds.filter(regex="_mm$|_g$"), "--k", "3")
    assert adjusted_rand_score(birds.species[found.id - 1], found.cluster) >= 0.85
    assert sorted([*found.id, *pd.read_parquet("out/rejects.parquet").id]) == list(range(1, 345))


def test_wholesale(cluster, shared_data, tmp_path):
    found = cluster(shared_data / "tables/wholesale-customers.csv")
    assert found.cluster.value_counts(normalize=True).max() <= 0.9
    assert manifest(tmp_path)["id_column"] == "Customer ID"


def test_another_k_gives_that_many_clusters(cluster):
    for options, k in [(["--k", "5"], 5), (["--k", "2"], 2), ([], 3), (["--k", "5"], 5)]:
        assert cluster(groups(), *options).cluster.nunique() == k


@pytest.mark.usefixtures("one_level")
def test_a_file_that_changes_keeps_its_ids_and_its_gates(cluster, capsys, tmp_path):
    cluster(groups())
    found = cluster(groups(a=60, b=90, c=120, d=40))
    assert found.cluster.tolist() == [0] * 60 + [1] * 90 + [2] * 120 + [3] * 40
    assert "3 was born" in capsys.readouterr().out
    groups().drop(columns="z").to_csv("data.csv", index=False)
    assert main(["cluster", "data.csv"]) == 2
    assert "the column 'z' is gone" in capsys.readouterr().err
    assert pd.read_parquet("out/labels.parquet").equals(found)
    assert main(["cluster", "data.csv", "--accept"]) == 0


@pytest.mark.parametrize(
    ("other", "file"),
    [
        (groups(d=40, e=30), "elsewhere/data.csv"),
        (groups(d=40, e=30).set_axis(["p", "q", "r", "id"], axis=1), "data.csv"),
        (groups(d=40, e=30).drop(columns="id"), "data.csv"),
    ],
    ids=["same name", "other columns", "other rows"],
)
def test_unrelated_files_share_nothing(cluster, tmp_path, other, file):
    cluster(groups() if "id" in other else groups().drop(columns="id"))
    assert cluster(other, file=file).cluster.tolist() == [0] * 40 + [1] * 30
    assert manifest(tmp_path)["changes"] is None


def test_the_csv_runs_nothing_in_a_spreadsheet(cluster, tmp_path):
    table, ids = groups(), ["=1+1", "+x", "-y", "@z", "007", 'a,"b', "Zoë"]
    table.loc[: len(ids) - 1, "id"] = ids
    (tmp_path / "names.yaml").write_text('names: {0: "=cmd()"}')
    assert cluster(table, "--id", "id", "--config", "names.yaml").id.tolist() == table.id.tolist()
    with (tmp_path / "out/labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows[:7]] == ["'=1+1", "'+x", "'-y", "'@z", *ids[4:]]
    assert rows[0]["name"] == "'=cmd()"


def test_the_output_holds_nothing_of_an_earlier_run(cluster, tmp_path):
    cluster(groups(), "--algorithm", "mixture")
    assert (tmp_path / "out/probabilities.parquet").exists()
    cluster(groups(), "--algorithm", "kmeans")
    assert not (tmp_path / "out/probabilities.parquet").exists()


def test_no_structure_is_one_cluster(cluster):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("xyz"))
    assert set(cluster(noise).cluster) == {0}
    assert set(cluster(noise[:-10]).cluster) == {0}


def test_a_yaml_file_runs_its_table_and_readers_find_it(cluster, tmp_path, capsys):
    assert main(["example", "--nights", "2"]) == 0
    (tmp_path / "shop.yaml").write_text(
        f"source: {tmp_path}/example/customers-{{date}}.csv\nsample: 500"
    )
    found = cluster("shop.yaml", "--date", "2025-01-01").set_index("id").cluster
    capsys.readouterr()
    assert main(["current", "shop"]) == 0
    assert len(pd.read_parquet(f"{capsys.readouterr().out.strip()}/labels.parquet")) == len(found)
    for model in "shop", "out":
        assert main(["assign", model, "example/customers-2025-01-02.csv"]) == 0
        new = pd.read_parquet("assigned/labels.parquet").set_index("id").cluster
        both = new.index.intersection(found.index)
        assert 0.9 * len(new) < len(both) < len(new)
        assert new[both].tolist() == found[both].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cluster absent.csv", "absent.csv"),
        ("cluster labels.csv --out .", "would be taken for the input"),
        ("cluster labels.csv --id key", "key"),
        ("cluster labels.csv --k 0", "k: '0..0' is not"),
        ("cluster labels.csv --k 20", "only 8 different rows"),
        ("cluster labels.csv --algorithm best", "algorithm: "),
        ("cluster labels.csv --name ../up", "name: '../up'"),
        ("cluster labels.csv --name drifting_example", "is a nightly table"),
        ("current nobody", "'nobody' has no published result"),
    ],
)
def test_a_mistake_is_named(cluster, capsys, arguments, message):
    groups(a=8).to_csv("labels.csv", index=False)
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert len(pd.read_csv("labels.csv").columns) == 4


@pytest.mark.slow
def test_the_command_starts_spark_for_mllib(tmp_path, dendroflow_home):
    groups().to_csv(tmp_path / "t.csv", index=False)
    options = "--algorithm", "mllib_bisecting_kmeans", "--out", tmp_path / "out"
    done = dendroflow(dendroflow_home, "cluster", tmp_path / "t.csv", *options)
    assert done.stdout.startswith("3 clusters in 270 rows:"), done.stderr
    assert "Traceback" not in done.stderr
