import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dendroflow.core.algorithms.density import cut_density_tree, density_tree
from dendroflow.core.choice.dips import linking_dips
from dendroflow.core.choice.valleys import BoundaryScorer
from dendroflow.core.link_densities import components, measure_links
from dendroflow.core.models import Nearest
from dendroflow.core.neighbours import nearest_rows
from dendroflow.core.runner import Threads


def two_clouds(apart, rows=400):
    labels = np.arange(rows) % 2
    X = np.random.default_rng(0).normal(size=(rows, 2))
    X[:, 0] += apart * labels
    return X, (X[:, 0] > apart / 2).astype(np.int64)


@pytest.mark.parametrize("shape", [(2, 1), (45, 3), (1300, 2), (200, 40)])
def test_searches_equal_brute_force(shape):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=shape), rng.normal(size=shape)
    assert (
        Nearest.of_centres(rows).predict(queries).tolist()
        == cdist(queries, rows).argmin(1).tolist()
    )
    assert (
        nearest_rows(rows, 7, Threads()).tolist() == cdist(rows, rows).argsort(1)[:, 1:8].tolist()
    )


def test_links_join_all_rows_and_measure_balls_exactly():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2)) + 500 * rng.normal(size=(12, 2)).repeat(25, axis=0)
    ends, counts, radii = measure_links(rows, Threads())
    assert not components(ends, len(rows)).any()
    expected = np.sort(cdist(rows[ends].mean(axis=1), rows, "sqeuclidean"))[:, counts - 1]
    np.testing.assert_allclose(radii, expected)


def test_depth_and_dip_grow_with_separation():
    depths, projected = [], []
    for apart in 0, 4, 6, 20:
        X, labels = two_clouds(apart)
        boundaries = BoundaryScorer(measure_links(X, Threads())).boundaries(labels)
        depths.append(boundaries.depth.item())
        projected.append(linking_dips(X, labels, boundaries.pairs).item())
    assert depths == sorted(depths)
    assert projected == sorted(projected)
    assert max(depths[0], projected[0]) < 0 < min(depths[1], projected[1])


def test_thinness_tells_curves_from_clouds():
    X, labels = two_clouds(20)
    for squeeze, expected in (1, 0), (1e-4, 1):
        found = (
            BoundaryScorer(measure_links(X * [1, squeeze], Threads())).boundaries(labels).thinness
        )
        assert found.item() == pytest.approx(expected, abs=0.25)


def test_the_density_tree_cuts_at_the_valley_and_not_at_an_outlier():
    X, labels = two_clouds(8)
    X = np.vstack([X, [[-30, 0]]])
    found = cut_density_tree(density_tree(measure_links(X, Threads()), len(X), 5), 2)
    assert found.tolist() == [*labels, 0]
