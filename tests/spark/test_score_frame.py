import numpy as np
import pandas as pd
import pytest
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F

from dendroflow import score
from dendroflow.core.indexes import linear_indexes
from dendroflow.spark import indexes
from dendroflow.spark.indexes import score_frame

FEATURES = ["a", "b.c", "d"]
PARTITIONS = ["words", "numbers"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2, 3], [1500, 900, 597, 3])
    points = rng.normal(size=(3000, 3)) + 3 * rng.normal(size=(4, 3))[truth]
    points[:400] = points[0]
    return pd.DataFrame(points + np.array([1.7e9, 0, 0]), columns=FEATURES).assign(
        truth=truth,
        words=np.where(points[:, 1] > 0, "up", "down"),
        numbers=truth * 10 - 7,
        w=rng.uniform(1, 3, 3000),
    )


@pytest.fixture(scope="module")
def frame(spark, table):
    return spark.createDataFrame(table).repartitionByRange(3, "truth").cache()


def locally(table, names, metric="euclidean"):
    X = table[FEATURES]
    return score(X, table[PARTITIONS], names, metric, weights=table.w, truth=table.truth)


def on_spark(frame, names, metric="euclidean", **options):
    options |= {"weight": "w", "truth": "truth"}
    return score_frame(frame, FEATURES, PARTITIONS, names, metric, **options)


@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
def test_linear_indexes_equal_the_local_ones(frame, table, metric, monkeypatch):
    monkeypatch.setattr(indexes, "COLLECT_VALUES", 0)
    names = linear_indexes(metric)
    found = on_spark(frame, names, metric)
    pd.testing.assert_frame_equal(found, locally(table, names, metric), rtol=1e-9)
    assert found.attrs["metric"] == metric


def test_pairwise_indexes_equal_the_local_ones(frame, table):
    pd.testing.assert_frame_equal(on_spark(frame, None), locally(table, None), rtol=1e-9)


@pytest.mark.parametrize(
    ("metric", "measure"), [("sqeuclidean", "squaredEuclidean"), ("cosine",) * 2]
)
def test_silhouette_equals_mllibs(frame, metric, measure):
    plain = frame.select((F.col("a") - 1.7e9).alias("a"), "d", "truth")
    vectors = VectorAssembler(inputCols=["a", "d"], outputCol="features").transform(plain)
    expected = ClusteringEvaluator(predictionCol="truth", distanceMeasure=measure).evaluate(vectors)
    found = score_frame(vectors, "features", "truth", "silhouette", metric)
    assert found.loc["truth", "silhouette"] == pytest.approx(expected, rel=1e-9)


def test_a_table_too_large_to_collect_is_sampled_in_place(frame, table, monkeypatch):
    monkeypatch.setattr(indexes, "COLLECT_VALUES", 0)
    found, exact = on_spark(frame, None, sample=500), locally(table, None)
    assert found.attrs["estimated"] == ["silhouette"]
    assert found.attrs["skipped"] == ["dunn_average", "dunn", "connectivity"]
    assert exact.silhouette.between(found.silhouette_low, found.silhouette_high).all()
    assert (found.silhouette_high - found.silhouette_low).between(1e-4, 0.1).all()
    again = on_spark(frame.repartition(2), "silhouette", sample=500)
    np.testing.assert_allclose(again.silhouette, found.silhouette, rtol=1e-9)
    with pytest.raises(ValueError, match="dunn must compare all pairs"):
        on_spark(frame, "dunn")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("d", None, "feature 2 has a missing or infinite value"),
        ("w", 0, "a weight is missing, infinite or not positive"),
        ("words", None, "partition 'words' has a row with no label"),
        ("truth", None, "truth 'truth' has a row with no label"),
    ],
)
def test_a_bad_row_names_the_cause(frame, column, value, message):
    spoilt = frame.withColumn(column, F.when(F.col("truth") == 3, value).otherwise(F.col(column)))
    with pytest.raises(ValueError, match=message):
        on_spark(spoilt, "cohesion")


def test_a_bad_frame_names_the_cause(spark, frame):
    with pytest.raises(TypeError, match="column 'words' is string"):
        score_frame(frame, ["a", "words"], "truth")
    with pytest.raises(ValueError, match="has no rows"):
        score_frame(frame.limit(0), "a", "truth")
    with pytest.raises(ValueError, match="the limit is 5,000"):
        score_frame(spark.range(6000), "id", "id")


@pytest.mark.parametrize("names", [["davies_bouldin"], ["silhouette"]])
def test_noise_rows_are_left_out(frame, table, names):
    noisy = frame.withColumn("numbers", F.col("truth") - 1)
    found, kept = on_spark(noisy, names), table[table.truth > 0]
    assert found.pop("noise").tolist() == pytest.approx([0, 1 - kept.w.sum() / table.w.sum()])
    expected = [locally(table, names).loc["words"], locally(kept, names).loc["numbers"]]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
