import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from dendroflow import Clusterer


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [Clusterer(), Clusterer(2, linkage="ward")], ids=repr)
def test_it_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator)
    passed = {each["check_name"] for each in results if each["status"] == "passed"}
    assert {"check_clustering", "check_estimators_pickle"} <= passed


@pytest.mark.parametrize(
    ("linkage", "metric"), [("ward", "euclidean"), ("average", "cosine"), ("single", "manhattan")]
)
def test_a_given_k_cuts_scikit_learns_tree(linkage, metric):
    X = np.random.default_rng(0).normal(size=(300, 4))
    ours = Clusterer(6, linkage=linkage, metric=metric).fit(X)
    theirs = AgglomerativeClustering(6, linkage=linkage, metric=metric).fit(X)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert (ours.n_clusters_, ours.choice_) == (6, None)
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)


def test_it_chooses_k_in_a_pipeline_and_labels_new_rows():
    X, truth = make_blobs(600, 5, centers=4, random_state=0)
    pipeline = make_pipeline(StandardScaler(), Clusterer()).fit(X[:400])
    assert pipeline[-1].n_clusters_ == pipeline[-1].choice_.k == 4
    assert "tree k=4" in pipeline[-1].choice_.candidates.index
    assert adjusted_rand_score(pipeline.predict(X[400:]), truth[400:]) == 1


@pytest.mark.parametrize(
    "X", [np.random.default_rng(0).random((300, 3)), np.ones((9, 2)), [[0], [1]]], ids=len
)
def test_no_structure_is_one_cluster(X):
    assert Clusterer().fit(X).n_clusters_ == 1


@pytest.mark.parametrize(
    "given",
    [
        {"n_clusters": "many"},
        {"n_clusters": 2.0},
        {"n_clusters": 6},
        {"max_clusters": 1},
        {"metric": "precomputed"},
    ],
)
def test_a_bad_parameter_is_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Clusterer(**given).fit(np.eye(5))
