"""Square matrices of distances, and square tables that are none."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances, silhouette_score

from dendroflow import Clusterer, choose_k, linkage, score
from dendroflow.core.trees.methods import METHODS

LINE = squareform(pdist([[0], [1], [3], [8]]))
ROWS = np.random.default_rng(0).normal(size=(90, 3)) + np.repeat([0, 5, 9], 30)[:, None]
PAIRWISE = ["silhouette", "dunn_average", "dunn", "connectivity"]


def test_a_square_matrix_gives_its_own_heights():
    assert linkage(LINE, "single", "precomputed")[:, 2].tolist() == [1, 2, 5]


@pytest.mark.parametrize("method", METHODS)
def test_a_matrix_with_rounding_errors_gives_scipys_tree(method):
    matrix = pairwise_distances(ROWS, ROWS.copy())
    assert matrix.diagonal().any()
    found = linkage(pd.DataFrame(matrix), method, "precomputed")
    np.testing.assert_allclose(found, hierarchy.linkage(ROWS, method))


@pytest.mark.parametrize("shaped", [squareform, np.asarray])
def test_pairwise_indexes_equal_those_of_the_rows(shaped):
    rows, rng = np.vstack([ROWS, ROWS[:9]]), np.random.default_rng(1)
    partitions = {"true": np.arange(99) % 90 // 30, "noisy": rng.integers(-1, 4, 99)}
    partitions["one"] = np.zeros(99)
    options = {"weights": rng.uniform(0.5, 3, 99), "truth": partitions["true"]}
    found = score(shaped(pdist(rows)), partitions, metric="precomputed", **options)
    expected = score(rows, partitions, PAIRWISE, **options)
    pd.testing.assert_frame_equal(found.dropna(axis=1, how="all"), expected, rtol=1e-9)
    assert {"davies_bouldin", "cohesion"} <= set(found.attrs["skipped"])


def test_silhouette_equals_scikit_learns():
    found = score(LINE, {"p": [0, 0, 1, 1]}, "silhouette", "precomputed").iloc[0, 0]
    assert found == pytest.approx(silhouette_score(LINE, [0, 0, 1, 1], metric="precomputed"))
    with pytest.raises(ValueError, match="bic cannot be computed from precomputed"):
        score(LINE, {"p": [0, 0, 1, 1]}, "bic", "precomputed")


def test_the_estimator_fits_and_predicts_from_distances():
    fitted = Clusterer(2, metric="precomputed").fit(LINE)
    assert fitted.labels_.tolist() == fitted.predict(LINE).tolist() == [0, 0, 0, 1]
    assert fitted.predict([[7, 6, 4, 1]]).tolist() == [1]


@pytest.mark.parametrize(
    "call", [linkage, choose_k, Clusterer(2).fit, lambda X: score(X, {"p": np.arange(len(X)) % 2})]
)
@pytest.mark.parametrize(
    "matrix",
    [LINE, 1 - np.corrcoef(ROWS), squareform(pdist(ROWS.round(-1))).astype(np.float32)],
    ids=["line", "correlations", "repeats"],
)
def test_a_matrix_of_distances_is_never_read_as_a_table(call, matrix):
    with pytest.raises(ValueError, match='metric="precomputed"'):
        call(matrix)


@pytest.mark.parametrize(
    "table",
    [ROWS[:3], np.eye(4), np.eye(4)[::-1], np.zeros((3, 3)), LINE + 1, [[0, 1], [1, 0]]],
)
def test_a_square_table_is_a_table(table):
    np.testing.assert_allclose(linkage(table)[:, 2], hierarchy.average(pdist(table))[:, 2])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.triu(LINE), "not symmetric at row 0, column 3"),
        (LINE + np.eye(4), "row 0 is at 1.0 from itself"),
        (-LINE, "row 0, column 3 is negative"),
        (np.where(LINE == 2, np.nan, LINE), "nan at row 1, column 2"),
        (np.broadcast_to(0.0, (50_001, 50_001)), "at most 50,000 rows"),
    ],
)
def test_a_bad_matrix_names_the_cause(matrix, message):
    with pytest.raises(ValueError, match=message):
        linkage(matrix, metric="precomputed")
