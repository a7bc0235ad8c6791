import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment import evaluate
from dendroflow.pipelines.experiment.labelled import read_labelled
from dendroflow.pipelines.experiment.study_report import render
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.spark import indexes, stored_frames
from dendroflow.storage import records
from dendroflow.storage.arrays import read_partitions
from dendroflow.storage.runs import RunFolder
from tests.pipelines.experiment.test_study_report import Page
from tests.support import run_stages


@pytest.fixture(scope="module")
def tables():
    rings, ring = make_circles(400, noise=0.03, factor=0.4, random_state=0)
    ring[:5] = -1
    blobs, blob = make_blobs(200, centers=20 * np.eye(30)[-4:], random_state=0)
    return {
        "rings": pd.DataFrame(rings).add_prefix("c").assign(label=ring + 1),
        "wide": pd.DataFrame(blobs).add_prefix("c").assign(label=blob // 2 + 1, label_2=blob + 1),
    }


@pytest.fixture(scope="module")
def folder(spark, tables, tmp_path_factory):
    data, folder = tmp_path_factory.mktemp("tables"), RunFolder(tmp_path_factory.mktemp("run"))
    for name, table in tables.items():
        table.to_csv(data / f"{name}.csv", index=False)
    config = StudyConfig(data=str(data), project=False, noise_label=0, k_min=2, k_max=6, seed=1)
    run_stages(spark, config, folder)
    return folder


def test_whole_tables_are_judged_by_any_reference_without_noise(folder, tables):
    rings, wide = folder.datasets()
    assert (rings.name, rings.true_k, rings.distinct_centres) == ("rings", 2, 2)
    assert (wide.dimensions, wide.true_k, wide.other_ks) == (30, 2, [4])
    choices = pd.read_parquet(folder.path("choices.parquet"))
    choices = choices.set_index(["algorithm", "index", "dataset"]).sort_index()
    chosen = choices.loc[("choose_k", "choose_k"), ["chosen_k", "hit", "ari"]]
    assert chosen.to_numpy().tolist() == [[2, True, 1], [4, True, 1]]
    made = choices.loc["ahc", "silhouette", "rings"]
    labels = read_partitions(folder, "ahc", rings)[made.chosen_k]
    assert made.ari == pytest.approx(adjusted_rand_score(tables["rings"].label[5:], labels[5:]))


def test_the_report_ranks_the_methods_and_lists_each_choice(folder):
    tables = Page(render(folder, "run")).tables
    assert tables["ranking"][1] == ["choose_k", "2", "1.000"]
    assert len(tables["ranking"]) == 1 + 1 + 2 * 9
    assert [row[:3] for row in tables["choices-1"][1:]] == [
        ["rings", "2", "2"],
        ["wide", "2, 4", "4"],
    ]
    assert "heat-map" not in tables


@pytest.mark.parametrize(
    ("cells", "noise", "labels"),
    [
        (["0", "1", "2.0"], None, [0, 1, 2]),
        (["1", "0.0", "2"], "0", [0, -1, 1]),
        (["cat", "Other", "dog"], "OTHER", [0, -1, 1]),
        (["1", "0", "2"], "other", [0, 1, 2]),
    ],
)
def test_the_noise_label(tmp_path, cells, noise, labels):
    pd.DataFrame({"x": [1, 2, 3], "label": cells}).to_csv(tmp_path / "t.csv", index=False)
    assert read_labelled(tmp_path / "t.csv", noise).labels.tolist() == labels


def test_a_table_of_noise_alone_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n1,0\n2,0\n")
    with pytest.raises(InputError, match="every row of 'label' has the noise label"):
        read_labelled(tmp_path / "t.csv", "0")


def test_a_table_too_large_for_the_driver_is_scored_on_spark(spark, tmp_path, monkeypatch):
    rows = stored_frames.BLOCK_ROWS + 3000
    assert rows > records.LARGE_ROWS
    data = {"true_ks": [3], "dimensions": [2], "points_per_cluster": rows // 3, "sigma": 0.02}
    config = StudyConfig(**data, k_max=4, seed=5, budget_core_minutes=1e-6, micro_clusters=200)
    folder = RunFolder(tmp_path)
    run_stages(spark, config, folder)
    whole = pd.read_parquet(folder.path("scores.parquet"))
    for module in evaluate, indexes:
        monkeypatch.setattr(module, "COLLECT_VALUES", 2000)
    result = run_stages(spark, config, folder, ["evaluate"])
    spread = pd.read_parquet(folder.path("scores.parquet"))
    skipped = ["dunn", "connectivity"]
    assert spread[skipped].isna().all(axis=None)
    pd.testing.assert_frame_equal(
        spread.drop(columns=skipped), whole.drop(columns=skipped), rtol=1e-9
    )
    hits = {each.index: each.hits for each in result.hits if each.algorithm != "bisecting_kmeans"}
    assert (hits["silhouette"], hits["choose_k"], hits["dunn"]) == (1, 1, 0)
    page = render(folder, "run")
    assert "cost too much" in page
    assert "k3-d02 as 200 micro-clusters" in page
    assert "micro-clusters under each leaf" in page
