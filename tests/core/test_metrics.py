"""The metrics beyond sums of differences, and sparse rows, against independent distances."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import calinski_harabasz_score

from benchmarks.metric_cases import documents, gower_distances, mixed_table, reference_distances
from benchmarks.tree_check import first_wrong_merge
from dendroflow import Clusterer, choose_k, linkage, score
from dendroflow.core.metrics import METRICS
from dendroflow.core.runner import Threads
from dendroflow.core.trees import Checkpoints, build_tree, plan
from dendroflow.core.trees.methods import METHODS
from dendroflow.spark.runner import SparkRunner
from tests.core.trees.cases import assert_same_tree, blobs, lattice
from tests.core.trees.conftest import all_pairs, either_path, short_lists  # noqa: F401

PAIRWISE = ["silhouette", "dunn_average", "dunn"]


def places(count):
    """Towns of every size, with antipodes, a pole and both sides of the date line."""
    rng = np.random.default_rng(0)
    towns = np.array([[0.3, 3.13], [-0.3, -0.01], [1.5, 0], [0.9, -2]])
    spread = 10.0 ** rng.uniform(-4, -1.7, (count, 1))
    rows = towns[rng.integers(4, size=count)] + rng.normal(size=(count, 2)) * spread
    rows[::3] = rng.uniform(-1, 1, (len(rows[::3]), 2)) * [np.pi / 2, np.pi]
    return rows


def bits(count, columns):
    rng = np.random.default_rng(0)
    rows = rng.random((count, columns)) < rng.uniform(0, 0.4, (4, columns))[np.arange(count) % 4]
    rows[[3, 8]] = False
    return rows


def thin(count):
    rows = blobs(count, 40) * bits(count, 40)
    rows[[3, 8]] = blobs(2, 40) + 50
    return sparse.csr_array(rows)


SPARSE = [name for name, metric in METRICS.items() if metric.of_sparse]
CASES = {
    "correlation": ("correlation", lambda n: blobs(n, 9)),
    "chebyshev": ("chebyshev", lambda n: blobs(n, 9)),
    "chebyshev in the plane": ("chebyshev", lambda n: blobs(n, 2)),
    "haversine": ("haversine", places),
    "hamming on bits": ("hamming", lambda n: bits(n, 100)),
    "hamming on codes": ("hamming", lambda n: lattice(n, 70, 5) / 7),
    "hamming on many codes": ("hamming", lambda n: np.c_[np.arange(n), lattice(n, 3)]),
    "jaccard": ("jaccard", lambda n: bits(n, 130)),
    "jaccard on counts": ("jaccard", lambda n: bits(n, 12) * lattice(n, 12)),
    "gower": ("gower", lambda n: mixed_table(n, 8, missing=0)),
    "gower with gaps": ("gower", lambda n: mixed_table(n, 8, missing=0.15)),
    "gower of two columns": ("gower", lambda n: mixed_table(n, 4, missing=0).iloc[:, 1:3]),
    **{f"sparse {metric}": (metric, thin) for metric in SPARSE},
    "sparse hamming on codes": ("hamming", lambda n: thin(n).ceil()),
}
every_case = pytest.mark.parametrize(("metric", "make"), CASES.values(), ids=CASES)


def take(rows, picks):
    return rows.iloc[picks] if isinstance(rows, pd.DataFrame) else rows[picks]


@every_case
@pytest.mark.usefixtures("either_path")
def test_every_merge_joins_a_closest_pair(metric, make):
    rows, weights = make(300), np.random.default_rng(0).lognormal(size=300)
    distances = reference_distances(rows, metric)
    for method in METHODS if metric == "euclidean" else METHODS[:4]:
        tree = linkage(rows, method, metric, weights=weights)
        assert first_wrong_merge(tree, distances.copy(), method, weights) is None, method


@pytest.mark.parametrize(
    "case", ["correlation", "chebyshev", "haversine", "gower", "sparse cosine"]
)
def test_without_ties_it_is_scipys_tree(case):
    metric, make = CASES[case]
    rows = make(900)
    expected = hierarchy.linkage(reference_distances(rows, metric), "average")
    tree = linkage(rows, "average", metric)
    np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=1e-9, atol=1e-14)
    np.testing.assert_array_equal(tree[-500:, 3], expected[-500:, 3])


class Memory:
    def __init__(self, arrays=None):
        self.saved = [arrays]

    def load(self):
        return self.saved[0]

    def save(self, arrays):
        self.saved.append({key: value.copy() for key, value in arrays.items()})


@pytest.mark.parametrize("case", ["haversine", "jaccard", "gower with gaps", "sparse cosine"])
@pytest.mark.usefixtures("short_lists")
def test_row_order_threads_stopping_and_resuming_change_nothing(case):
    metric, make = CASES[case]
    rows, store = make(600), Memory()
    tree = linkage(rows, metric=metric, runner=Threads(1), checkpoints=Checkpoints(store))
    backwards = linkage(take(rows, slice(None, None, -1)), metric=metric, runner=Threads(3))
    np.testing.assert_array_equal(backwards[:, 2:], tree[:, 2:])
    np.testing.assert_array_equal(linkage(rows, metric=metric, stop_at=9), tree[:-8])
    resumed = build_tree(rows, metric=metric, checkpoints=Checkpoints(Memory(store.saved[1])))
    assert resumed.resumed_merges
    np.testing.assert_array_equal(resumed.matrix, tree)


@pytest.mark.parametrize("method", ["ward", "average"])
def test_sparse_rows_give_the_dense_tree_over_several_passes(method, monkeypatch):
    monkeypatch.setattr(plan, "MOST_FOR_MATRIX", 400)
    rows = documents(2500, 300, words=12).multiply(np.random.default_rng(0).random((2500, 1)) + 1)
    tree = build_tree(rows, method)
    assert tree.passes > 2
    assert_same_tree(tree.matrix, hierarchy.linkage(rows.toarray(), method))


@pytest.mark.parametrize("case", ["gower with gaps", "sparse cosine"])
def test_spark_gives_the_same_bits(case, spark):
    metric, make = CASES[case]
    rows = make(200)
    tree = linkage(rows, metric=metric, runner=SparkRunner(spark))
    np.testing.assert_array_equal(tree, linkage(rows, metric=metric))


def test_a_checkpoint_of_other_sparse_rows_is_ignored():
    rows, store = sparse.csr_array(np.eye(6) + np.eye(6, k=1)), Memory()
    linkage(rows, checkpoints=Checkpoints(store))
    rows.data[1] = -1
    assert not build_tree(rows, checkpoints=Checkpoints(Memory(store.saved[-1]))).resumed_merges


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "correlation"])
def test_sparse_rows_lose_no_digits_to_an_offset(metric):
    rows = blobs(80, 6) + 1e8
    assert_same_tree(linkage(sparse.coo_matrix(rows), metric=metric), linkage(rows, metric=metric))


def test_sparse_rows_stay_sparse_and_unchanged():
    columns = np.array([7, 2**40, 7, 7, 5, 2**40])  # Unsorted, repeated, and with a stored zero.
    rows = sparse.csr_array(([1.0, 4, 2, 3, 0, 1], columns, [0, 3, 5, 6, 6]), (4, 2**41))
    assert linkage(rows, "single")[:, 2].tolist() == [1, 3, 4]
    np.testing.assert_array_equal(rows.indices, [7, 2**40, 7, 7, 5, 2**40])
    assert not linkage(sparse.csr_array((3, 4)), metric="jaccard")[:, 2].any()


def test_gower_by_hand():
    table = pd.DataFrame(
        {
            "age": pd.array([20, 30, None, 60], "Int64"),
            "town": ["a", None, "a", "b"],
            "member": pd.array([True, False, True, None], "boolean"),
            "size": pd.Categorical(list("SMLS"), list("SML"), ordered=True),
            "since": pd.to_datetime(["2020-01-01", "2020-01-02", None, "2020-01-05"]),
            "constant": 7.0,
            "empty": np.nan,
        }
    )
    expected = [2 / 5, 1 / 4, 3 / 5, 1.5 / 3, 2 / 4, 2 / 3]
    for method in "single", "complete", "average":
        heights = linkage(table, method, "gower")[:, 2]
        np.testing.assert_allclose(heights, hierarchy.linkage(expected, method)[:, 2])
    assert linkage([[1, None], [None, "a"]], metric="gower")[0, 2] == 1
    assert linkage([[1, "a"], [2, "a"], [5, "b"]], metric="gower")[0, 2] == 0.125


def test_hamming_takes_words_and_long_codes():
    assert linkage([["a", "x"], ["a", "y"]], metric="hamming")[0, 2] == 0.5
    assert linkage(np.array([[2**60], [2**60 + 1]]), metric="Matching")[0, 2] == 1


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        ([[1, 2, 3], [0.1, 0.1, 0.1]], "correlation", "row 1 is constant"),
        (sparse.csr_array([[1, 2], [0, 0]]), "correlation", "row 1 is constant"),
        (sparse.csr_array([[1, 2], [0, 0]]), "cosine", "row 1 is all zeros"),
        (sparse.csr_array([[1, 2], [0, np.nan]]), "cosine", "nan at row 1, column 1"),
        (sparse.csr_array([[1, 2], [0, 1]]), "gower", "no sparse matrix"),
        ([[0, 0], [48.9, 2.4]], "haversine", r"row 1 has latitude 48.9.*np.radians"),
        ([[0, 0], [1.3, 103.8]], "haversine", "row 1 has longitude 103.8"),
        ([[0, 0, 0], [1, 1, 1]], "haversine", "two columns"),
        ([[0, 1], [np.nan, 1]], "jaccard", "nan at row 1, column 0"),
        ([["a", "b"], ["a", None]], "hamming", "at row 1, column 1"),
        ([[1, "a"], [None, None]], "gower", "row 1 has no value"),
        (pd.DataFrame({"pay": [1, np.inf]}), "gower", "'pay' is infinite at row 1"),
        (pd.DataFrame({"tags": [[1], [2]]}), "gower", "'tags' cannot be categories"),
    ],
)
def test_bad_rows_are_named(rows, metric, message):
    with pytest.raises((ValueError, TypeError), match=message):
        linkage(rows, metric=metric)


@every_case
def test_pairwise_scores_equal_those_of_the_distances(metric, make):
    rows, weights = make(200), np.arange(200) % 3 + 1
    partitions = {"few": np.arange(200) % 4, "noisy": np.arange(200) % 30 - 1}
    distances = reference_distances(rows, metric)
    has_ties = len(np.unique(distances)) < len(distances)
    names = PAIRWISE if has_ties else [*PAIRWISE, "connectivity"]
    expected = score(distances, partitions, names, "precomputed", weights=weights)
    scores = score(rows, partitions, metric=metric, weights=weights)
    np.testing.assert_allclose(scores[names], expected[names], rtol=1e-7)
    has_centroids = METRICS[metric].has_centroids and not sparse.issparse(rows)
    assert ("davies_bouldin" in scores.attrs["skipped"]) != has_centroids
    assert scores.attrs["metric"] == metric


def test_centroid_indexes_measure_by_the_metric():
    rows, halves = np.array([[0, 3.0], [0, -3.0], [0, 0.5], [0, 1.5]]), {"k": [0, 0, 1, 1]}
    assert score(rows, halves, "bd_dunn", "haversine").iloc[0, 0] == pytest.approx((np.pi - 1) * 2)
    rows = np.array([[0, 0], [2, 1], [9, 4], [9, 5]])
    assert score(rows, halves, "bd_dunn", "chebyshev").iloc[0, 0] == pytest.approx(8)
    rows, labels = blobs(50, 5), np.arange(50) % 3
    standard = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    found = score(rows, {"k": labels}, "calinski_harabasz", "correlation").iloc[0, 0]
    assert found == pytest.approx(calinski_harabasz_score(standard, labels))


def test_what_needs_centroids_refuses_rows_without():
    with pytest.raises(ValueError, match="bic cannot be computed from jaccard distances"):
        score(bits(9, 5), {"k": np.arange(9) % 2}, "bic", "jaccard")
    with pytest.raises(ValueError, match="give n_clusters"):
        Clusterer(metric="gower").fit(mixed_table(9, 4, 0))
    with pytest.raises(ValueError, match="needs coordinates"):
        choose_k(bits(9, 5), metric="hamming")


@every_case
def test_the_estimator_labels_new_rows_by_their_nearest(metric, make):
    rows, fitted = make(160), np.arange(160) % 4 > 0
    if metric == "gower":  # The ranges are the fitted rows'.
        distances = squareform(gower_distances(rows, rows[fitted]))
    else:
        distances = squareform(reference_distances(rows, metric))
    model = Clusterer(5, metric=metric).fit(rows, sample_weight=fitted * 2)
    labels = model.labels_[fitted]
    to_clusters = np.column_stack([distances[:, fitted][:, labels == k].min(1) for k in range(5)])
    for found in model.labels_, model.predict(rows), model.predict_proba(rows).argmax(axis=1):
        np.testing.assert_allclose(to_clusters[range(160), found], to_clusters.min(1), atol=1e-12)
    if not hasattr(model, "cluster_centers_"):
        own = distances[fitted][:, fitted] ** 2 * (labels == labels[:, None])
        within = (own / np.bincount(labels)[labels]).sum() / 2
        assert model.score(take(rows, fitted)) == pytest.approx(-within)


@pytest.mark.parametrize("metric", ["hamming", "jaccard", "euclidean"])
def test_new_rows_may_be_dense_or_sparse_whichever_were_fitted(metric):
    rows = bits(40, 30)
    for fitted, new in itertools.permutations([rows.tolist(), sparse.csr_array(rows)]):
        model = Clusterer(4, metric=metric).fit(fitted)
        np.testing.assert_array_equal(model.predict(new), model.labels_)


def test_gower_reads_new_rows_as_it_read_the_fitted():
    table = pd.DataFrame({"pay": [0, 1, 9, 10], "town": pd.Categorical(list("aabb"))})
    model = Clusterer(2, metric="gower").fit(table)
    new = pd.DataFrame({"pay": [1, 8, np.nan, -500], "town": ["z", "z", "b", "b"]})
    assert model.predict(new).tolist() == [0, 1, 1, 1]


def test_haversine_chooses_k_and_centres_across_the_date_line():
    rng = np.random.default_rng(0)
    rows = np.repeat([[0.2, np.pi], [-0.5, 1.0]], 60, axis=0) + rng.normal(0, 0.02, (120, 2))
    rows[:, 1] = (rows[:, 1] + np.pi) % (2 * np.pi) - np.pi
    model = Clusterer(metric="haversine", max_clusters=4).fit(rows)
    centres = model.cluster_centers_[model.labels_[[0, -1]]]
    np.testing.assert_allclose(np.abs(centres), [[0.2, np.pi], [0.5, 1]], atol=0.01)
    assert model.n_clusters_ == 2
    assert model.score(rows) == pytest.approx(-120 * 2 * 0.02**2, rel=0.3)


def path_length(tree, distances):
    leaves = hierarchy.leaves_list(tree)
    return squareform(distances)[leaves[:-1], leaves[1:]].sum()


@pytest.mark.parametrize("method", ["single", "complete", "centroid"])
def test_optimal_ordering_is_the_best_of_all_swaps(method):
    rows = blobs(9, 3, seed=len(method))
    distances, plain = reference_distances(rows, "euclidean"), linkage(rows, method)
    lengths = []
    for swaps in itertools.product([False, True], repeat=8):
        swapped = np.where(np.array(swaps)[:, None], plain[:, [1, 0, 2, 3]], plain)
        lengths.append(path_length(swapped, distances))
    for given in rows, distances:
        tree = linkage(given, method, "euclidean", True)
        assert path_length(tree, distances) == pytest.approx(min(lengths))
        assert_same_tree(np.c_[np.sort(tree[:, :2]), tree[:, 2:]], plain)


@pytest.mark.parametrize("case", ["correlation", "jaccard", "sparse cosine"])
def test_optimal_ordering_is_no_longer_than_scipys(case):
    metric, make = CASES[case]
    rows = make(700)
    distances, tree = reference_distances(rows, metric), linkage(rows, "complete", metric, True)
    theirs = hierarchy.optimal_leaf_ordering(linkage(rows, "complete", metric), distances)
    assert path_length(tree, distances) < path_length(theirs, distances)
    with pytest.raises(ValueError, match="whole tree"):
        linkage(rows, metric=metric, optimal_ordering=True, stop_at=2)
