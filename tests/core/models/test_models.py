from itertools import chain, permutations

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from dendroflow.core.algorithms.mixtures import SHAPES
from dendroflow.core.algorithms.rescaling import Rescaling
from dendroflow.core.models import Descent, Gaussians, Nearest, from_arrays, to_arrays


def test_densities_equal_scipys_however_far_the_row():
    means, covariances = [[0, 0], [5, 1]], [[[1, 0.5], [0.5, 2]], [[3, -1], [-1, 1]]]
    mixture, rows = Gaussians.of([0.3, 0.7], means, covariances), np.array([[1, 2], [4e3, -1e3]])
    densities = [
        multivariate_normal(*each).logpdf(rows) for each in zip(means, covariances, strict=True)
    ]
    assert np.allclose(mixture.log_joint(rows), np.transpose(densities) + np.log([0.3, 0.7]))
    assert mixture.probabilities(rows)[1].tolist() == [0, 1]
    assert mixture.keeping(np.array([1, 0])).predict(rows).tolist() == [1, 0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("columns", [3, 40])
def test_a_saved_mixture_equals_scikit_learns(shape, columns):
    rows = np.random.default_rng(0).normal(7, np.arange(1, columns + 1), (400, columns))
    rescaling = Rescaling(rows, np.arange(columns))
    model = GaussianMixture(3, covariance_type=shape, random_state=0).fit(rescaling(rows))
    identities, stored = np.tile(np.eye(model.means_.shape[1]), (3, 1, 1)), model.covariances_
    covariances = identities * stored[:, None] if shape == "diag" else identities @ stored
    saved = rescaling.gaussians(model.weights_, model.means_, covariances)
    assert np.allclose(saved.probabilities(rows), model.predict_proba(rescaling(rows)))


def test_a_dropped_clusters_rows_go_to_the_next_nearest():
    nearest = Nearest.of_centres([[0], [10], [20]]).keeping(np.array([2, 0]))
    assert nearest.predict(np.array([[1.0], [9], [12]])).tolist() == [1, 1, 0]


def test_a_descent_without_some_clusters_keeps_the_others_rows():
    rng = np.random.default_rng(0)
    rows, parents = rng.normal(size=(2000, 6)), np.array([0, 0, 1, 2, 1])
    descent = Descent(rng.normal(size=(5, 2, 6)) / 9, parents, rng.permutation(6))
    labels = descent.predict(rows)
    for clusters in chain.from_iterable(permutations(range(6), size) for size in (1, 2, 3)):
        found = descent.keeping(np.array(clusters)).predict(rows)
        assert set(found) == set(range(len(clusters)))
        assert all((found[labels == old] == new).all() for new, old in enumerate(clusters))


def test_log_densities_and_bic_equal_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(3000, 30))
    theirs = GaussianMixture(2, random_state=0).fit(rows)
    ours = Gaussians.of(theirs.weights_, theirs.means_, theirs.covariances_)
    labels, densities = ours.predict_with_density(rows)
    assert labels.tolist() == theirs.predict(rows).tolist()
    np.testing.assert_allclose(densities, theirs.score_samples(rows))
    assert ours.bic(densities.sum(), len(rows)) == pytest.approx(theirs.bic(rows))


@pytest.mark.parametrize("k", range(1, 7))
def test_a_descents_first_splits_merge_its_clusters(k):
    rng = np.random.default_rng(0)
    rows, parents = rng.normal(size=(2000, 6)), np.array([0, 0, 1, 2, 1])
    descent = Descent(rng.normal(size=(5, 2, 6)) / 9, parents, rng.permutation(6))
    coarse = descent.first(k).predict(rows)
    assert len(set(coarse)) == k
    assert descent.merged(k)[descent.predict(rows)].tolist() == coarse.tolist()


@pytest.mark.parametrize(
    "model",
    [
        Nearest(np.array([[9.0, 0], [0, 1], [-1, 0]]), np.array([1, 0, 1]), "cosine"),
        Descent.of_splits(np.array([[[0.0, 1], [1, 0]]]), np.array([0])),
        Gaussians.of([0.3, 0.7], [[0, 0], [1, 1]], [np.eye(2), 2 * np.eye(2)]),
    ],
)
def test_each_kind_is_saved_as_plain_arrays(model, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    np.savez(tmp_path / "model.npz", allow_pickle=False, **to_arrays(model))
    with np.load(tmp_path / "model.npz") as saved:
        assert from_arrays(saved).predict(rows).tolist() == model.predict(rows).tolist()
        with pytest.raises(ValueError, match="needs a later Dendroflow"):
            from_arrays({**saved, "model.format": 2})


@pytest.mark.parametrize("gap", [0, 6, 30])
def test_many_rows_take_the_nearest_rows_label_however_far_apart_the_clusters_lie(gap):
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 1, 3], 1500)
    known, rows = rng.normal(size=(2, 1500, 3)) * [[[1]], [[4]]] + gap * labels[:, None]
    expected = labels[np.linalg.norm(rows[:, None] - known, axis=2).argmin(axis=1)]
    np.testing.assert_array_equal(Nearest(known, labels).predict(rows), expected)
