import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from dendroflow import Clusterer, cut
from dendroflow.core.trees.constrained import constrained_linkage

SHUFFLED = "check_sample_weight_equivalence_on_dense_data"
NOT_FOR_A_CUT = dict.fromkeys(
    [SHUFFLED, SHUFFLED.replace("dense", "sparse")],
    "It shuffles the rows, and a cut is numbered by its first rows",
) | dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "It takes whatever has predict_proba for a classifier",
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [Clusterer(), Clusterer(2, linkage="ward")],
    ids=repr,
)
def test_it_passes_scikit_learns_checks(estimator):
    is_cut = estimator.n_clusters != "auto"
    results = check_estimator(estimator, expected_failed_checks=NOT_FOR_A_CUT if is_cut else None)
    passed = {each["check_name"] for each in results if each["status"] == "passed"}
    assert "check_clustering" in passed and (is_cut or SHUFFLED in passed)


def test_a_cut_of_shuffled_weighted_rows_is_that_of_repeated_rows_but_for_its_numbers():
    rng = np.random.default_rng(0)
    X, weights, order = rng.random((60, 5)), rng.integers(0, 5, 60), rng.permutation(60)
    weighted = Clusterer(4).fit(X[order], sample_weight=weights[order])
    repeated = Clusterer(4).fit(X.repeat(weights, axis=0))
    assert adjusted_rand_score(weighted.predict(X), repeated.predict(X)) == 1
    np.testing.assert_allclose(*(np.sort(each.predict_proba(X)) for each in (weighted, repeated)))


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
        {"n_clusters": None},
        {"distance_threshold": -1},
        {"distance_threshold": 1, "n_clusters": 2},
        {"max_clusters": 1},
        {"metric": "precomputed"},
    ],
)
def test_a_bad_parameter_is_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Clusterer(**given).fit(np.eye(5))


def test_the_default_tree_is_wards_where_that_is_defined():
    X = np.random.default_rng(0).lognormal(size=(500, 4))
    for metric, theirs in {
        "euclidean": AgglomerativeClustering(5),
        "cosine": AgglomerativeClustering(5, metric="cosine", linkage="average"),
    }.items():
        ours = Clusterer(5, metric=metric)
        assert adjusted_rand_score(ours.fit_predict(X), theirs.fit_predict(X)) == 1


@pytest.mark.parametrize(
    "options", [{}, {"linkage": "average"}, {"linkage": "centroid"}, {"linkage": "single"}]
)
def test_an_automatic_fits_attributes_agree(options):
    X, truth = make_moons(300, noise=0.04, random_state=0)
    fitted = Clusterer(max_clusters=4, **options).fit(X)
    tree, labels = fitted.linkage_matrix_, fitted.labels_
    assert adjusted_rand_score(labels, truth) == 1
    assert adjusted_rand_score(cut(tree, fitted.n_clusters_), labels) == 1
    for same in (fitted.choice_.labels, fitted.predict(X)):
        np.testing.assert_array_equal(same, labels)
    assert hierarchy.is_valid_linkage(tree) and hierarchy.to_tree(tree).count == 300
    assert adjusted_rand_score(hierarchy.fcluster(tree, 2, "maxclust"), labels) == 1


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "cosine")])
def test_a_constrained_tree_is_exact_within_each_cluster(method, metric):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(80, 3)), np.append(rng.integers(0, 4, 79), 4)
    tree = constrained_linkage(X, labels, method, metric)
    assert hierarchy.is_monotonic(tree) and hierarchy.to_tree(tree).count == 80
    assert adjusted_rand_score(cut(tree, 5), labels) == 1
    heights = squareform(hierarchy.cophenet(tree))
    for own in (labels == cluster for cluster in range(4)):
        expected = hierarchy.cophenet(hierarchy.linkage(X[own], method, metric))
        np.testing.assert_allclose(squareform(heights[own][:, own]), expected)


def test_equal_rows_are_never_parted():
    X = [[0], [0], [0], [5], [5]]
    with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
        fitted = Clusterer(4).fit(X)
    assert fitted.labels_.tolist() == fitted.predict(X).tolist() == [0, 0, 0, 1, 1]
    assert fitted.n_clusters_ == 2


@pytest.mark.parametrize("n_clusters", [4, "auto"])
def test_weights_are_repeats_and_zero_leaves_a_row_out(n_clusters):
    X, _ = make_moons(150, noise=0.05, random_state=0)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = Clusterer(n_clusters, max_clusters=4).fit(X, sample_weight=weights)
    repeated = Clusterer(n_clusters, max_clusters=4).fit(X.repeat(weights, axis=0))
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(X))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


def test_a_given_k_numbers_clusters_as_cut_does_and_auto_from_the_largest():
    X, _ = make_blobs([20, 90, 50], centers=20 * np.eye(3), random_state=1, shuffle=False)
    fitted = Clusterer(3).fit(X)
    np.testing.assert_array_equal(fitted.labels_, cut(fitted.linkage_matrix_, 3))
    assert np.bincount(fitted.labels_).tolist() == [20, 90, 50]
    assert np.bincount(Clusterer(max_clusters=4).fit_predict(X)).tolist() == [90, 50, 20]


def test_weights_that_are_no_counts_still_choose_k():
    X, truth = make_blobs(300, 3, centers=3, random_state=1)
    weights = np.random.default_rng(0).uniform(0.0005, 0.0015, len(X))
    labels = Clusterer(max_clusters=5).fit_predict(X, sample_weight=weights)
    assert adjusted_rand_score(labels, truth) == 1


@pytest.mark.parametrize("weights", [[1, 1, -1], [1, 1], [1, 0, 0], [1, np.nan, 1]])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        Clusterer(1).fit([[0], [1], [2]], sample_weight=weights)


@pytest.mark.parametrize("threshold", [1.0, 2.0, 2.5, 100])
def test_a_threshold_cuts_where_scikit_learn_does(threshold):
    X, options = [[0], [1], [3], [7], [9]], {"distance_threshold": threshold, "linkage": "single"}
    ours, theirs = (
        Clusterer(None, **options).fit(X),
        AgglomerativeClustering(None, **options).fit(X),
    )
    assert ours.n_clusters_ == theirs.n_clusters_
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1


def test_centres_and_score_are_those_of_k_means_where_both_find_the_same():
    X, _ = make_blobs(300, 3, centers=3, random_state=1)
    weights = np.random.default_rng(0).random(len(X))
    ours = Clusterer(3).fit(X, sample_weight=weights)
    theirs = KMeans(3, init=ours.cluster_centers_).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.score(X + 0.1, None, weights) == pytest.approx(theirs.score(X + 0.1, None, weights))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
def test_probabilities_agree_with_predict_and_fall_towards_a_border(metric):
    X, _ = make_blobs(200, centers=[[10, 0], [0, 10]], random_state=0)
    fitted = Clusterer(2, metric=metric).fit(X)
    new = np.r_[np.linspace([10, 0], [0, 10], 201), [[1e6, 0]]]
    shares = fitted.predict_proba(new)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(shares.argmax(axis=1), fitted.predict(new))
    assert shares[0].max() > 0.99 and shares.max(axis=1).min() < 0.7


def test_precomputed_distances_give_the_rows_own_answers():
    X, _ = make_blobs(90, centers=3, random_state=1)
    weights, new = np.arange(90) % 3, X[:20] + 0.3
    rows = Clusterer(3, linkage="average").fit(X, sample_weight=weights)
    given = Clusterer(3, metric="precomputed").fit(cdist(X, X), sample_weight=weights)
    assert adjusted_rand_score(given.labels_, rows.labels_) == 1
    assert given.score(cdist(new, X)) == pytest.approx(rows.score(new))
    shares = given.predict_proba(cdist(new, X))
    np.testing.assert_array_equal(shares.argmax(axis=1), given.predict(cdist(new, X)))
    assert not hasattr(given, "cluster_centers_")
