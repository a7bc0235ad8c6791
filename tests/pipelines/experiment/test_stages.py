import numpy as np
import pandas as pd
import pytest
from pyspark.ml.clustering import BisectingKMeans
from pyspark.ml.linalg import Vectors
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score, silhouette_score

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.sources.generator import Blobs
from dendroflow.storage.arrays import read_partitions, read_points, read_references, read_tree
from dendroflow.storage.runs import RunFolder
from tests.support import run_stages

SMALL = {"true_ks": [3, 4], "dimensions": [2, 6], "points_per_cluster": 30, "k_max": 5, "seed": 5}


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "a run")


def write_table(tmp_path, points, labels):
    (tmp_path / "tables").mkdir()
    pd.DataFrame(points).add_prefix("c").assign(label=labels).to_csv(tmp_path / "tables/t.csv")
    return str(tmp_path / "tables")


def test_tasks_generate_the_rows_that_one_process_would(spark, folder):
    shape = {"points_per_cluster": 50_000, "size_ratio": 3, "noise_columns": 1, "seed": 9}
    run_stages(spark, StudyConfig(true_ks=[3], dimensions=[1, 2], **shape), folder, ["generate"])
    blobs = Blobs(3, 2, **shape)
    points, labels = map(np.concatenate, zip(*map(blobs.block, range(3)), strict=True))
    narrow, wide = folder.datasets()
    np.testing.assert_array_equal(read_points(folder, wide), points)
    np.testing.assert_array_equal(read_points(folder, narrow), points[:, [0, 2]])
    np.testing.assert_array_equal(read_references(folder, wide)[0], labels)
    assert spark.read.parquet(folder.path("tables/k3")).count() == 150_000


@pytest.mark.parametrize(
    ("linkage", "metric", "oracle"),
    [
        ("min", "euclidean", ("single", "euclidean")),
        ("max", "manhattan", ("complete", "cityblock")),
        ("avg", "cosine", ("average", "cosine")),
        ("weighted", "sqeuclidean", ("weighted", "sqeuclidean")),
        *[(name, "euclidean", (name, "euclidean")) for name in ("ward", "centroid", "median")],
    ],
)
def test_ahc_stores_scipys_tree(spark, folder, linkage, metric, oracle):
    settings = {"linkage": linkage, "metric": metric, "true_ks": [4], "dimensions": [6]}
    run_stages(spark, StudyConfig(**SMALL | settings), folder, ["generate", "ahc"])
    (dataset,) = folder.datasets()
    expected = hierarchy.linkage(read_points(folder, dataset), *oracle)
    np.testing.assert_allclose(read_tree(folder, dataset), expected, rtol=1e-9)


def test_a_stopped_tree_gives_the_same_partitions(spark, folder):
    run_stages(spark, StudyConfig(**SMALL), folder, ["generate", "ahc"])
    dataset = folder.datasets()[-1]
    whole = read_partitions(folder, "ahc", dataset)
    run_stages(spark, StudyConfig(**SMALL, stop_at=3, checkpoint_every=5), folder, ["ahc"])
    assert len(read_tree(folder, dataset)) == dataset.rows - 3
    np.testing.assert_equal(read_partitions(folder, "ahc", dataset), whole)
    assert folder.names("checkpoints/ahc") == []


@pytest.mark.parametrize(("stage", "algorithm"), [("ahc", "ahc"), ("mllib", "bisecting_kmeans")])
def test_a_retry_fits_only_the_unfinished_data_sets(spark, folder, stage, algorithm):
    config = StudyConfig(**SMALL | {"true_ks": [4], "k_max": 4})
    first = run_stages(spark, config, folder, ["generate", stage]).fits
    folder.remove(f"fits/{algorithm}/k4-d02.json")
    second = run_stages(spark, config, folder, [stage]).fits
    assert [b.dataset for a, b in zip(first, second, strict=True) if a != b] == ["k4-d02"]


def test_new_data_sets_leave_nothing_of_the_old(spark, folder):
    run_stages(spark, StudyConfig(**SMALL), folder, ["generate", "ahc"])
    run_stages(spark, StudyConfig(**SMALL | {"true_ks": [5]}), folder, ["generate"])
    assert folder.names() == ["results", "tables"]
    assert (folder.names("results"), folder.names("tables")) == (["generate.json"], ["k5"])


def test_one_bisecting_fit_gives_the_partitions_of_separate_fits(spark, folder, tmp_path):
    # Nested pairs of unequal sizes: each split is forced, and their order depends on the sizes.
    sizes = [10, 14, 50, 41, 22, 27, 35, 18]
    points = np.repeat([0, 1, 10, 11, 100, 101, 110, 111], sizes)[:, None] + [0.0, 5.0]
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)
    data = write_table(tmp_path, points, np.repeat(range(8), sizes))
    run_stages(
        spark,
        StudyConfig(data=data, dimensions=[2], k_min=2, k_max=8, seed=1),
        folder,
        ["generate", "mllib"],
    )
    frame = spark.createDataFrame([(Vectors.dense(p),) for p in points], ["features"]).coalesce(1)
    partitions = read_partitions(folder, "bisecting_kmeans", folder.datasets()[0])
    assert list(partitions) == list(range(2, 9))
    for k, labels in partitions.items():
        rows = BisectingKMeans(k=k, seed=1, maxIter=5).fit(frame.cache()).transform(frame).collect()
        assert adjusted_rand_score([row.prediction for row in rows], labels) == 1


def test_too_few_distinct_rows_are_recorded_and_score_no_false_hit(spark, folder, tmp_path):
    data = write_table(tmp_path, np.repeat([[1.0], [5.0]], 6, axis=0), np.repeat(range(3), 4))
    result = run_stages(spark, StudyConfig(data=data, k_max=4, seed=1), folder)
    assert folder.result("mllib").fits[0].details == {"requested_k": 4, "actual_k": 2}
    assert {each.hits for each in result.hits if each.algorithm == "bisecting_kmeans"} == {0}


def test_scores_and_hits_agree_with_scikit_learn(spark, folder):
    result = run_stages(spark, StudyConfig(**SMALL, sigma=0.2, index_metric="euclidean"), folder)
    scores = pd.read_parquet(folder.path("scores.parquet")).set_index(["algorithm", "dataset", "k"])
    assert set(scores["metric"]) == {"euclidean"}
    for hits in (each for each in result.hits if each.index == "silhouette"):
        found = []
        for dataset in (each for each in folder.datasets() if each.true_k == hits.true_k):
            points = read_points(folder, dataset)
            partitions = read_partitions(folder, hits.algorithm, dataset)
            values = {k: silhouette_score(points, labels) for k, labels in partitions.items()}
            for k, value in values.items():
                assert scores["silhouette"][hits.algorithm, dataset.name, k] == pytest.approx(value)
            found.append(max(values, key=values.get) == dataset.true_k)
        assert (hits.hits, hits.datasets) == (sum(found), 2)
    assert len(result.hits) == (2 * 9 + 1) * 2


def test_a_large_data_set_passes_through_every_stage(spark, folder):
    large = {"true_ks": [3], "dimensions": [2], "points_per_cluster": 4000, "k_max": 4}
    result = run_stages(spark, StudyConfig(**SMALL | large | {"sigma": 0.01}), folder)
    (dataset,) = folder.datasets()
    assert dataset.is_large
    labels = read_partitions(folder, "ahc", dataset)[3]
    assert adjusted_rand_score(read_references(folder, dataset)[0], labels) == 1
    assert {each.hits for each in result.hits if each.index == "silhouette"} == {1}


def test_bad_input_in_a_task_is_named_and_commits_nothing(spark, folder, tmp_path):
    points = np.random.default_rng(0).random((9, 2))
    points[4] = 0
    config = StudyConfig(data=write_table(tmp_path, points, [0, 1, 2] * 3), metric="cosine")
    with pytest.raises(InputError, match=r"t-d01: .*row 4"):
        run_stages(spark, config, folder, ["generate", "ahc"])
    assert folder.names("results") == ["generate.json"]
