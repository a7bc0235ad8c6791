"""The Estimator, its Model, and summaries."""

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from dendroflow.spark.ml import AgglomerativeClustering, AgglomerativeClusteringModel
from tests.core.trees.cases import blobs, lattice


def frame_of(spark, rows, weights=None):
    weights = np.ones(len(rows)) if weights is None else weights
    table = pa.table({"id": np.arange(len(rows)), "features": list(rows), "w": weights})
    return spark.createDataFrame(table)


def predictions(model, frame):
    table = model.transform(frame).select("id", "prediction").toArrow()
    return table.sort_by("id")["prediction"].to_numpy()


def test_a_pipeline_fits_saves_and_loads(spark, tmp_path):
    rows = blobs(500, 2)
    frame = spark.createDataFrame(pa.table({"id": range(500), "a": rows[:, 0], "b": rows[:, 1]}))
    assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features")
    Pipeline(stages=[assembler, AgglomerativeClustering(k=4, linkage="ward")]).save(f"{tmp_path}/p")
    fitted = Pipeline.load(f"{tmp_path}/p").fit(frame)
    fitted.save(f"{tmp_path}/m")
    loaded = PipelineModel.load(f"{tmp_path}/m")

    tree, model = hierarchy.linkage(rows, "ward"), loaded.stages[-1]
    np.testing.assert_array_equal(model.tree, fitted.stages[-1].tree)
    assert (model.isSummarised, model.numLeaves, model.numClusters) == (False, 500, 4)
    expected = hierarchy.fcluster(tree, 4, "maxclust")
    assert adjusted_rand_score(predictions(loaded, frame), expected) == 1
    nudged = frame.withColumn("a", frame.a + 1e-6)
    assert adjusted_rand_score(predictions(loaded, nudged), expected) == 1

    model.setParams(height=5.0)
    by_height = hierarchy.fcluster(tree, 5.0, "distance")
    assert adjusted_rand_score(predictions(loaded, frame), by_height) == 1


@pytest.mark.parametrize("options", [{}, {"budgetGigabytes": 0.01, "microClusters": 300}])
def test_any_partitioning_and_runner_give_the_same_model(spark, options):
    rows, weights = lattice(6000, 4, side=9), np.random.default_rng(0).random(6000) + 0.01
    frame = frame_of(spark, rows, weights)
    estimator = AgglomerativeClustering(k=5, weightCol="w", **options)
    one = estimator.fit(frame.coalesce(1))
    many = estimator.fit(frame.repartition(5, "w"), {estimator.distributed: True})
    assert one.isSummarised == bool(options)
    np.testing.assert_array_equal(one.tree, many.tree)
    assert one.leaves.weights.sum() == pytest.approx(weights.sum())
    np.testing.assert_array_equal(predictions(one, frame), predictions(many, frame.repartition(3)))


def test_a_summary_keeps_a_rare_distant_cluster(spark, tmp_path):
    rng = np.random.default_rng(1)
    truth = np.repeat([0, 1, 2], [20_000, 20_000, 4])
    frame = frame_of(spark, rng.normal(size=(len(truth), 3)) + np.array([0, 20, 200])[truth, None])
    estimator = AgglomerativeClustering(k=3, budgetCoreMinutes=1e-4, microClusters=200)
    estimator.fit(frame).save(f"{tmp_path}/m")
    model = AgglomerativeClusteringModel.load(f"{tmp_path}/m")
    assert (model.isSummarised, model.numLeaves) == (True, 200)
    assert adjusted_rand_score(predictions(model, frame), truth) == 1
    assert (predictions(model.setParams(k=2, minSize=10), frame) == -1).sum() == 4


def test_fewer_distinct_rows_than_k(spark, tmp_path):
    frame = frame_of(spark, np.ones((9, 2)))
    AgglomerativeClustering(k=3).fit(frame).save(f"{tmp_path}/m")
    model = AgglomerativeClusteringModel.load(f"{tmp_path}/m")
    assert (model.getOrDefault("k"), model.numClusters) == (3, 1)
    assert not predictions(model, frame).any()


def test_a_second_fit_resumes_from_the_checkpoint_folder(spark, tmp_path, monkeypatch):
    frame = frame_of(spark, blobs(300, 8))
    estimator = AgglomerativeClustering(checkpointDir=str(tmp_path))
    first = estimator.fit(frame)
    monkeypatch.delattr("dendroflow.core.trees.dense.merge_closest")
    np.testing.assert_array_equal(estimator.fit(frame).tree, first.tree)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ((None, 1.0), {}, "1 of 2 rows have features that are missing"),
        (([1.0, None], 1.0), {}, "1 of 2 rows have features that are missing"),
        (([1.0, float("nan")], 1.0), {}, "not finite"),
        (([1.0], 1.0), {}, "of one length, but have from 1 to 2"),
        (([1.0, 3.0], 0.0), {"weightCol": "w"}, "weight that is not a positive number"),
        (([0.0, 0.0], 1.0), {"metric": "cosine"}, "all-zero features"),
        (([1.0, 3.0], 1.0), {"linkage": "ward", "metric": "cosine"}, "needs metric euclidean"),
    ],
)
def test_bad_input_names_its_cause(spark, row, options, message):
    frame = spark.createDataFrame([([1.0, 2.0], 1.0), row], "features array<double>, w double")
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**options).fit(frame)
