from itertools import chain, permutations

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from dendroflow.core.choice.assigners import Descent, Gaussians, Nearest
from dendroflow.core.choice.mixtures import SHAPES, Frame


def test_densities_equal_scipys_however_far_the_row():
    means, covariances = [[0, 0], [5, 1]], [[[1, 0.5], [0.5, 2]], [[3, -1], [-1, 1]]]
    mixture, rows = Gaussians.of([0.3, 0.7], means, covariances), np.array([[1, 2], [4e3, -1e3]])
    densities = [
        multivariate_normal(*each).logpdf(rows) for each in zip(means, covariances, strict=True)
    ]
    assert np.allclose(mixture.log_joint(rows), np.transpose(densities) + np.log([0.3, 0.7]))
    assert mixture.probabilities(rows)[1].tolist() == [0, 1]
    assert mixture.keeping(np.array([1, 0]))(rows).tolist() == [1, 0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("columns", [3, 40])
def test_a_saved_mixture_equals_scikit_learns(shape, columns):
    rows = np.random.default_rng(0).normal(7, np.arange(1, columns + 1), (400, columns))
    frame = Frame(rows)
    model = GaussianMixture(3, covariance_type=shape, random_state=0).fit(frame(rows))
    assert np.allclose(frame.gaussians(model).probabilities(rows), model.predict_proba(frame(rows)))


def test_a_dropped_clusters_rows_go_to_the_next_nearest():
    nearest = Nearest.of_centres([[0], [10], [20]]).keeping(np.array([2, 0]))
    assert nearest(np.array([[1.0], [9], [12]])).tolist() == [1, 1, 0]


def test_a_descent_without_some_clusters_keeps_the_others_rows():
    rng = np.random.default_rng(0)
    rows, parents = rng.normal(size=(2000, 6)), np.array([0, 0, 1, 2, 1])
    descent = Descent(rng.normal(size=(5, 2, 6)) / 9, parents, rng.permutation(6))
    labels = descent(rows)
    for clusters in chain.from_iterable(permutations(range(6), size) for size in (1, 2, 3)):
        found = descent.keeping(np.array(clusters))(rows)
        assert set(found) == set(range(len(clusters)))
        assert all((found[labels == old] == new).all() for new, old in enumerate(clusters))
