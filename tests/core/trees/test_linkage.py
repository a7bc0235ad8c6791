"""Trees against SciPy, fastcluster and the definition."""

import fastcluster
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from benchmarks.tree_check import first_wrong_merge
from dendroflow import cut, linkage
from dendroflow.core.runner import Threads
from dendroflow.core.trees import build_tree
from dendroflow.core.trees.methods import METHODS
from tests.core.trees.cases import DEFINED, assert_same_tree, blobs, distances, lattice

SHAPES = {
    "blobs": lambda rng, n, d: blobs(n, d, rng.integers(1000)),
    "lattice": lambda rng, n, d: lattice(n, d, rng.integers(2, 9), rng.integers(1000)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "one-hot": lambda rng, n, d: np.eye(n)[:, : 10 * d] + 1,
    "a line of growing gaps": lambda rng, n, d: np.outer(1.05 ** np.arange(n), rng.random(d)) + 1,
    "hubs": lambda rng, n, d: np.diag(rng.uniform(1, 2, n)),
}


@pytest.mark.parametrize(("method", "metric"), DEFINED)
@pytest.mark.parametrize("columns", [2, 7, 40])
def test_equals_scipy(method, metric, columns, either_path):
    rows = blobs(600, columns, seed=columns)
    tree = linkage(rows, method, metric)
    assert hierarchy.is_valid_linkage(tree)
    assert_same_tree(tree, hierarchy.linkage(distances(rows, metric), method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [1, 2, 12])
def test_equals_fastcluster_over_several_passes(method, columns):
    rows = blobs(6000, columns)
    tree = build_tree(rows, method)
    assert tree.passes > 1 or method not in METHODS[:4]
    assert_same_tree(tree.matrix, fastcluster.linkage(rows, method))


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from(DEFINED),
    st.sampled_from(sorted(SHAPES)),
    st.integers(2, 260),
    st.integers(2, 6),
    st.booleans(),
    st.integers(0, 2**16),
)
def test_every_merge_joins_a_closest_pair(either_path, defined, shape, count, columns, weigh, seed):
    rng = np.random.default_rng(seed)
    rows = SHAPES[shape](rng, count, columns)
    weights = rng.lognormal(size=count) if weigh else None
    tree = linkage(rows, *defined, weights=weights)
    # SciPy's cosine cancels where rows are nearly parallel.
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    given = (
        distances(unit, "sqeuclidean") / 2 if "cosine" in defined else distances(rows, defined[1])
    )
    assert first_wrong_merge(tree, given, defined[0], weights) is None


@pytest.mark.parametrize("method", METHODS)
def test_the_check_of_merges_can_fail(method):
    rows = blobs(80, 3)
    other = linkage(rows, "complete" if method == "single" else "single")
    assert first_wrong_merge(other, distances(rows), method) is not None


@pytest.mark.parametrize("method", METHODS)
def test_precomputed_equals_scipy_and_is_left_alone(method):
    given = distances(blobs(333, 4), "manhattan" if method in METHODS[:4] else "euclidean")
    given.flags.writeable = False
    assert_same_tree(linkage(given, method), hierarchy.linkage(given, method))


@pytest.mark.parametrize("method", METHODS)
def test_weights_act_as_repeated_rows(method, either_path):
    rows = blobs(150, 3)
    repeats = np.random.default_rng(1).integers(1, 5, len(rows))
    expected = hierarchy.linkage(np.repeat(rows, repeats, axis=0), method)[-(len(rows) - 1) :, 2]
    for form in rows, distances(rows):
        tree = linkage(form, method, weights=repeats)
        np.testing.assert_allclose(tree[:, 2], expected, rtol=1e-9)
        assert tree[-1, 3] == len(rows)


@pytest.mark.parametrize("method", METHODS)
def test_tied_rows_give_one_tree_in_any_order_on_any_threads(method, either_path):
    rows = lattice(3000, 4, side=7)
    weights = np.random.default_rng(2).random(len(rows)) + 0.1
    order = np.random.default_rng(3).permutation(len(rows))
    tree = build_tree(rows, method, weights=weights, runner=Threads(1))
    other = linkage(rows[order], method, weights=weights[order], runner=Threads(3))
    np.testing.assert_array_equal(other[:, 2:], tree.matrix[:, 2:])
    for k in 2, 3, 10, 500, tree.distinct_rows:
        assert adjusted_rand_score(cut(tree.matrix, k)[order], cut(other, k)) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stop_at", [2, 40, 650, 790, 800])
def test_a_stopped_tree_is_the_start_of_the_whole(method, stop_at, either_path):
    rows = np.concatenate([blobs(700, 6), blobs(700, 6)[:100]])
    whole, stopped = linkage(rows, method), linkage(rows, method, stop_at=stop_at)
    np.testing.assert_array_equal(stopped, whole[: 800 - stop_at])
    np.testing.assert_array_equal(cut(stopped, stop_at, rows=800), cut(whole, stop_at))


def test_a_negative_zero_is_a_distance_like_any_other():
    given = np.array([-0.0, 2.0, 3.0])
    np.testing.assert_allclose(linkage(given, "ward"), linkage(np.abs(given), "ward"))


def test_stopping_early_saves_passes():
    rows = blobs(8000, 3)
    assert build_tree(rows, stop_at=7500).pairs < build_tree(rows).pairs / 5


@pytest.mark.parametrize("method", METHODS)
def test_offset_and_unit_change_nothing(method, either_path):
    rows = np.round(blobs(300, 3) * 2**10) / 2**10
    expected = hierarchy.linkage(rows, method)[:, 2]
    np.testing.assert_allclose(linkage(rows + 1.7e9, method)[:, 2], expected, rtol=1e-12)
    for unit in 1e-200, 1e200:
        np.testing.assert_allclose(linkage(rows * unit, method)[:, 2] / unit, expected, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_identical_rows_and_tiny_inputs(method):
    tree = linkage(np.ones((5000, 3)), method)
    assert hierarchy.is_valid_linkage(tree)
    assert not tree[:, 2].any()
    assert linkage([[1.0, 2.0]], method).shape == (0, 4)
    assert linkage([[0, 0], [3, 4]], method).tolist() == [[0, 1, 5, 2]]
    assert linkage([5.0], method).tolist() == [[0, 1, 5, 2]]


@pytest.mark.parametrize(("method", "reduce"), [("average", np.mean), ("complete", np.max)])
def test_top_height_past_65536_rows_in_a_plane(method, reduce):
    rng = np.random.default_rng(4)
    large, small = rng.random((68_000, 2)), rng.random((2_000, 2)) * 0.5 + [3, 0]
    tree = linkage(np.concatenate([large, small]), method)
    expected = reduce([reduce(cdist(part, large)) for part in np.split(small, 20)])
    assert tree[-1, 2] == pytest.approx(expected, rel=1e-14)
    assert np.bincount(cut(tree, 2)).tolist() == [68_000, 2_000]


def test_the_papers_names():
    rows = blobs(30, 2)
    for short, method in ("min", "single"), ("MAX", "complete"), ("avg", "average"):
        np.testing.assert_array_equal(linkage(rows, short), linkage(rows, method))


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "nan at row 1, column 1"),
        ([[1, 2], [0, 0]], {"metric": "cosine"}, "row 1 is all zeros"),
        ([["a", "b"]], {}, "real numbers only"),
        ([[1j, 2]], {}, "complex"),
        (np.zeros((0, 3)), {}, "rows and columns"),
        ([[1], [2]], {"method": "nearest"}, "unknown method 'nearest'"),
        ([[1], [2]], {"metric": "canberra"}, "unknown metric 'canberra'"),
        ([[1], [2]], {"method": "ward", "metric": "cosine"}, "euclidean distance only"),
        ([[1], [2]], {"weights": [1, 0]}, "row 1 has weight 0"),
        ([[1], [2]], {"weights": [1, 1e308]}, "weights must lie from 1e-100 to 1e.100"),
        ([[1], [2]], {"weights": [1]}, "one for each of 2 rows"),
        ([[1], [2]], {"stop_at": 3}, "stop_at must be from 1 to the 2 rows"),
        ([[1e200], [-1e200]], {"metric": "sqeuclidean"}, "overflow"),
        ([1, 2, 3, 4], {}, "reshape"),
        ([1, np.inf, 3], {}, "inf at position 1"),
        ([1, -2, 3], {}, "negative distance at position 1"),
        (np.zeros((3, 2)), {"metric": "precomputed"}, "square matrix or a condensed vector"),
        (np.broadcast_to(1.0, (50_001 * 25_000,)), {}, "at most 50,000 rows"),
        (np.broadcast_to(1.0, (10**9, 2)), {}, "at most 100,000,000"),
    ],
)
def test_bad_input_names_its_cause(given, options, message):
    with pytest.raises(ValueError, match=message):
        linkage(given, **options)
