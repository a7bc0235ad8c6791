import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from dendroflow import cut, linkage
from dendroflow.core.trees.methods import METHODS
from tests.core.trees.cases import blobs

STRAYS = np.array([[0], [1], [2], [10], [11], [12], [100], [-300]])


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_tied_heights_give_exactly_k(k):
    assert set(cut(linkage([[0], [1], [2], [3]], "single"), k)) == set(range(k))


def test_an_inversion_still_gives_two_clusters():
    assert cut(linkage([[0, 0], [2, 0], [1, 1.8]], "centroid"), 2).tolist() == [0, 0, 1]


def test_as_many_clusters_as_rows():
    assert cut(linkage(blobs(5, 2)), 5).tolist() == [0, 1, 2, 3, 4]
    assert cut(linkage([[7.0]]), 1).tolist() == [0]


@pytest.mark.parametrize("method", METHODS)
def test_a_cut_by_height_equals_scipy(method):
    tree = linkage(blobs(200, 3), method)
    for height in 0.0, *tree[::23, 2], np.inf:
        expected = hierarchy.fcluster(tree, height, "distance")
        assert adjusted_rand_score(cut(tree, height=height), expected) == 1


def test_strays_do_not_count_as_clusters():
    tree = linkage(STRAYS)
    assert cut(tree, 2).tolist() == [0, 0, 0, 0, 0, 0, 0, 1]
    assert cut(tree, 2, min_size=2).tolist() == [0, 0, 0, 1, 1, 1, -1, -1]
    assert cut(tree, height=20, min_size=2).tolist() == [0, 0, 0, 0, 0, 0, -1, -1]
    weights = [1, 1, 1, 1, 1, 1, 9, 1]
    assert cut(tree, 2, min_size=2, weights=weights).tolist() == [0, 0, 0, 0, 0, 0, 1, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either k or height"),
        ({"k": 2, "height": 1}, "either k or height"),
        ({"k": 0}, "from 1 to 8 clusters"),
        ({"k": 9}, "from 1 to 8 clusters"),
        ({"k": 3, "min_size": 3}, "from 1 to 2 clusters of min_size"),
        ({"height": np.nan}, "must be a number"),
    ],
)
def test_an_impossible_cut_says_what_is_possible(options, message):
    with pytest.raises(ValueError, match=message):
        cut(linkage(STRAYS), **options)


def test_a_stopped_tree_needs_its_rows():
    tree = linkage(STRAYS, stop_at=3)
    with pytest.raises(ValueError, match="pass rows="):
        cut(tree, 3)
    with pytest.raises(ValueError, match="from 3 to 8 clusters"):
        cut(tree, 2, rows=8)
