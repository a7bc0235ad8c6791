"""Each algorithm's fit and scores, against MLlib's own models and scikit-learn."""

import time

import numpy as np
import pytest
from pyspark.ml.clustering import BisectingKMeans
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.linalg import Vectors
from scipy.stats import multivariate_normal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score
from sklearn.mixture import GaussianMixture

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.core.models import Descent, Gaussians, Nearest, from_arrays, to_arrays
from dendroflow.spark.jvm.vectors import as_vectors, cache
from dendroflow.spark.mllib.algorithm import Request
from dendroflow.spark.mllib.budget import FitError, OutOfTime, time_limit
from dendroflow.spark.mllib.candidates import propose
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.mllib.scores import score_models

ENTRIES = algorithms_for(Use.COMPARISON)


@pytest.mark.parametrize("algorithm", [name for name in ENTRIES if ENTRIES[name].takes == "spark"])
def test_candidates_find_clusters_in_centred_wide_rows(spark, folder, store, algorithm):
    # MLlib alone fails here twice: it cannot bisect at the origin, and its densities vanish.
    rows, truth = make_blobs(900, 40, centers=3, cluster_std=3, random_state=0)
    rows = np.vstack([rows, rows[:200]])
    rows -= rows.mean(axis=0)
    found = propose(folder, store(rows, 400), ENTRIES[algorithm], [3], seed=1, most_rows=600)
    assert adjusted_rand_score(truth, found[3].predict(rows[:900])) == 1


def test_a_bisecting_candidate_descends_the_tree_as_mllib_does(spark, folder, store):
    rows = np.random.default_rng(0).normal(5, 1, (300, 2))
    dataset, request = store(rows), Request(4, 20, seed=1, greatest_k=4)
    with Points(folder, dataset) as points:
        bisecting = ENTRIES["bisecting_kmeans"].load()(points)
        plain, quick = bisecting.plain(request._replace(iterations=4)), bisecting.quick(request)
    frame = spark.createDataFrame([(Vectors.dense(row),) for row in rows], ["features"])
    # MLlib's random starts depend on the partitions.
    model = BisectingKMeans(k=4, seed=1, maxIter=4).fit(frame.coalesce(1))
    theirs = [row.prediction for row in model.transform(frame).collect()]
    assert adjusted_rand_score(theirs, plain.predict(rows)) == 1
    found = propose(folder, dataset, ENTRIES["bisecting_kmeans"], [4], seed=1)[4]
    np.testing.assert_array_equal(found.predict(rows), quick.predict(rows))


def test_a_centre_is_the_mean_of_its_rows_with_their_duplicates(spark, folder, store):
    rows = np.repeat([[0.0], [1.0], [10.0], [12.0]], [9, 1, 1, 3], axis=0)
    with Points(folder, store(rows)) as points:
        request = Request(2, 5, seed=0, greatest_k=2)
        kmeans = ENTRIES["kmeans"].load()(points).quick(request).rows
        bisected = ENTRIES["bisecting_kmeans"].load()(points).quick(request).centres
    for centres in (kmeans, bisected):
        assert sorted(centres.ravel()) == pytest.approx([0.1, 11.5])


def test_the_mixture_is_as_likely_as_scikit_learns_and_has_its_bic(spark, folder, store):
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(0, [3, 0.3], (400, 2)), random.normal([0, 2], 0.5, (200, 2))])
    with Points(folder, store(rows)) as points:
        model = ENTRIES["gaussian_mixture"].load()(points).plain(Request(2, 40, 0, 2))
        (scores,) = score_models(points, [model])
    oracle = GaussianMixture(2, n_init=5, random_state=0).fit(rows)
    assert scores["bic"] == pytest.approx(oracle.bic(rows), rel=0.002)


def test_a_row_far_from_every_component_still_has_a_favourite():
    model = Gaussians.of([0.3, 0.7], [[0.0], [5.0]], np.ones((2, 1, 1)))
    far = np.array([[-200.0], [200.0]])
    np.testing.assert_allclose(model.probabilities(far), np.eye(2), atol=1e-12)
    expected = np.log(0.3) + multivariate_normal(0, 1).logpdf(-200)
    assert model.predict_with_density(far)[1][0] == pytest.approx(expected)


def test_scores_agree_with_spark_and_scikit_learn(spark, folder, store):
    rows = np.round(make_blobs(500, 3, random_state=1)[0])  # With many duplicates.
    model = Nearest.of_centres(np.vstack([rows[:2], [[1e3] * 3], rows[2:4]]))
    with Points(folder, store(rows, 200)) as points:
        (scores,) = score_models(points, [model])
    labels = model.predict(rows)
    pairs = [(Vectors.dense(row), int(label)) for row, label in zip(rows, labels, strict=True)]
    frame = spark.createDataFrame(pairs, ["features", "prediction"])
    squares = sum(
        rows[labels == each].var(axis=0).sum() * np.mean(labels == each) for each in {*labels}
    )
    assert scores["actual_k"] == 4
    assert scores["cohesion"] == pytest.approx(squares)
    assert scores["silhouette"] == pytest.approx(ClusteringEvaluator().evaluate(frame))
    assert scores["calinski_harabasz"] == pytest.approx(calinski_harabasz_score(rows, labels))


def test_an_offset_does_not_change_the_nearest_centre():
    rows = np.array([[0.0], [0.4], [0.6], [1.0]]) + 1.7e9
    assert Nearest.of_centres(rows[[0, 3]]).predict(rows).tolist() == [0, 0, 1, 1]


def test_the_first_splits_are_the_finest_clusters_merged():
    random = np.random.default_rng(0)
    splits = Descent.of_splits(random.normal(size=(5, 2, 3)), np.array([0, 1, 0, 2, 4]))
    splits, rows = from_arrays(to_arrays(splits)), random.normal(size=(300, 3))
    for k in range(1, 8):
        merged = splits.merged(k)[splits.predict(rows)]
        np.testing.assert_array_equal(merged, splits.first(k).predict(rows))


def test_sparse_rows_reach_the_jvm_as_sparse_vectors(spark):
    rows = np.eye(8)[:3] * [[2], [0], [-1]]
    kept = cache(spark.sparkContext.parallelize([rows], 1).flatMap(as_vectors))
    assert [each.toString() for each in kept.collect()] == [
        "(8,[0],[2.0])",
        "(8,[],[])",
        "(8,[2],[-1.0])",
    ]


def test_a_fit_past_its_time_is_stopped_and_spark_goes_on(spark):
    tasks = spark.sparkContext.parallelize([0.02], 1)
    with pytest.raises(OutOfTime), time_limit(spark.sparkContext, 0.3):
        for _ in range(200):
            tasks.map(time.sleep).collect()
    with pytest.raises(FitError, match="ZeroDivision"), time_limit(spark.sparkContext, 60):
        tasks.map(lambda _: 1 / 0).collect()
    with pytest.raises(FitError, match=r"^java.io.\w+: .*absent$"), time_limit(tasks.context, 60):
        tasks.context.textFile("/absent").count()
    assert tasks.count() == 1
