import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn import metrics
from sklearn.datasets import make_blobs, make_circles

from dendroflow import score
from dendroflow.core.indexes import INDEXES, best_partition, linear_indexes, pairs
from dendroflow.core.runner import Threads
from tests.core.indexes.oracle import METRICS, brute_force, textbook_bic


def random_case(seed, largest=300):
    rng = np.random.default_rng(seed)
    n, d = int(rng.integers(8, largest)), int(rng.choice([2, 3, 7, 70]))
    X = rng.normal(size=(n, d)) + 3 * rng.normal(size=(3, d))[rng.integers(3, size=n)]
    counts = rng.integers(2, max(3, n // rng.choice([2, 60])), size=rng.integers(1, 4))
    return X, {f"p{at}": rng.permutation(np.arange(n) % k) for at, k in enumerate(counts)}


def assert_matches_oracle(X, partitions, metric):
    table = score(X, partitions, metric=metric)
    for name, labels in partitions.items():
        expected = brute_force(X, labels, metric)
        assert table.loc[name, list(expected)].to_dict() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(12))
def test_every_index_equals_brute_force(seed, metric):
    assert_matches_oracle(*random_case(seed), metric)


@pytest.mark.parametrize("mirror_cells", [0, 2**25])
def test_cuts_of_one_tree_across_several_strips(monkeypatch, mirror_cells):
    monkeypatch.setattr(pairs, "_MIRROR_CELLS", mirror_cells)
    X = make_blobs([1200, 300, 77], 3, cluster_std=3, random_state=0)[0]
    tree = linkage(X, "average")
    assert_matches_oracle(X, {k: fcluster(tree, k, "maxclust") for k in (2, 3, 7)}, "euclidean")


def test_equals_scikit_learn_over_several_blocks():
    X, truth = make_blobs(5000, 130, centers=4, cluster_std=9, random_state=1)
    labels = np.where(X[:, 0] > 8, 7, truth)
    expected = {
        "silhouette": metrics.silhouette_score(X, labels),
        "davies_bouldin": metrics.davies_bouldin_score(X, labels),
        "calinski_harabasz": metrics.calinski_harabasz_score(X, labels),
        "ari": metrics.adjusted_rand_score(truth, labels),
        "nmi": metrics.normalized_mutual_info_score(truth, labels),
    }
    found = score(X, {"p": labels}, list(expected)[:3], truth=truth).loc["p"]
    assert found.to_dict() == pytest.approx(expected, rel=1e-9)


def test_published_values(shared_data):
    X = pd.read_csv(shared_data / "index-study/k3.csv").drop(columns="label")
    tree = linkage(X, "average")
    names = ["silhouette", "dunn_average", "bd_silhouette", "bd_dunn", "davies_bouldin"]
    table = score(X, {k: fcluster(tree, k, "maxclust") for k in (2, 3, 4)}, names, "sqeuclidean")
    assert table.loc[2].round(4).tolist() == [0.6732, 2.1601, 0.7854, 2.4628, 0.3360]
    assert table.loc[3].round(4).tolist() == [0.9520, 20.5794, 0.9773, 17.6516, 0.0492]
    assert round(table.loc[4, "silhouette"], 4) == 0.7541


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(4))
def test_a_weight_counts_copies(seed, metric):
    X, partitions = random_case(seed, 100)
    copies = np.random.default_rng(seed).integers(1, 4, len(X))
    truth = np.arange(len(X)) % 3
    weighted = score(X, partitions, metric=metric, weights=copies, truth=truth)
    repeated = {name: labels.repeat(copies) for name, labels in partitions.items()}
    plain = score(X.repeat(copies, axis=0), repeated, metric=metric, truth=truth.repeat(copies))
    pd.testing.assert_frame_equal(weighted, plain, rtol=1e-8)
    expected = brute_force(X.repeat(copies, axis=0), repeated["p0"], metric)
    del expected["connectivity"]  # It links distinct rows, which the oracle does not.
    assert weighted.loc["p0", list(expected)].to_dict() == pytest.approx(expected, rel=1e-7)


def test_equal_fractional_weights_change_no_ratio_of_distances():
    X, partitions = random_case(3)
    X[1] = X[0]
    names = [name for name in INDEXES if name not in ("calinski_harabasz", "bic")]
    weighted = score(X, partitions, names, weights=np.full(len(X), 0.01))
    pd.testing.assert_frame_equal(weighted, score(X, partitions, names), rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 2.0**31), (1e-170, 0), (1e170, 0), (3, -1e6)])
def test_no_score_changes_with_offset_or_unit(metric, unit, offset):
    X, partitions = random_case(5)
    X = np.round(X * 2**18) / 2**18  # So that adding the offset rounds nothing.
    names = [name for name in INDEXES if name != "cohesion"]
    moved = score(X * unit + offset, partitions, names, metric)
    pd.testing.assert_frame_equal(moved, score(X, partitions, names, metric), rtol=1e-9)


def test_row_order_and_threads_change_no_bit():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(3000, 3))
    labels = X[:, 0] // 8
    order = rng.permutation(len(X))
    one = score(X, {"p": labels}, runner=Threads(1))
    other = score(X[order], {"p": labels[order]}, runner=Threads(3))
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_an_index_alone_has_the_value_that_it_has_among_all():
    X, partitions = random_case(1)
    for metric in METRICS:
        table = score(X, partitions, metric=metric)
        assert table.attrs == {"metric": metric, "estimated": [], "skipped": []}
        for name in INDEXES:
            np.testing.assert_allclose(score(X, partitions, name, metric)[name], table[name])


def test_linear_indexes_are_exact_with_no_budget_at_all():
    X, partitions = random_case(2)
    for metric in METRICS:
        names = linear_indexes(metric)
        assert ("silhouette" in names) == (metric in ("sqeuclidean", "cosine"))
        free = score(X, partitions, names, metric, budget=0)
        pd.testing.assert_frame_equal(free, score(X, partitions, metric=metric)[names])


def test_bic_is_near_the_textbook_value_and_finds_slanted_clusters():
    X, truth = make_blobs(3000, 3, centers=3, random_state=4)
    X = X @ np.array([[1, 0.9, 0], [0.3, 1, 0.7], [0, 0.2, 1]])
    partitions = {
        "one": 0 * truth,
        "two": truth > 0,
        "true": truth,
        "split": truth * 2 + (X[:, 0] > 0),
    }
    table = score(X, partitions, "bic")
    expected = textbook_bic(X, truth) - textbook_bic(X, 0 * truth)
    assert table.loc["true", "bic"] == pytest.approx(expected, rel=1e-3)
    assert table.loc["one", "bic"] == pytest.approx(0, abs=1e-6)
    assert best_partition(table, "bic") == "true"


def test_connectivity_prefers_rings_where_silhouette_prefers_halves():
    X, rings = make_circles(600, noise=0.03, factor=0.5, random_state=0)
    table = score(X, {"halves": X[:, 0] > 0, "rings": rings})
    assert best_partition(table, "connectivity") == "rings"
    assert best_partition(table, "silhouette") == "halves"
