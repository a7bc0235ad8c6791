"""The algorithms that are written here, against scikit-learn and SciPy."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from dendroflow.core.algorithms import em, neighbour_graph
from dendroflow.core.algorithms.covariances import SHAPES
from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.algorithms.kmeans import lloyd
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.runner import Threads

ROWS, TRUTH = make_blobs(
    400, 3, centers=3, cluster_std=[10, 20, 30], center_box=(-60, 60), random_state=1
)


def test_lloyd_ends_where_scikit_learn_does():
    rows = ROWS - ROWS.mean(axis=0)
    ours, theirs = lloyd(rows, rows[:5]), KMeans(5, init=rows[:5], n_init=1, tol=0).fit(rows)
    assert ours.labels.tolist() == theirs.labels_.tolist()
    assert np.square(rows).sum() - ours.explained == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("name", SHAPES)
def test_em_reaches_scikit_learns_mixture(name, monkeypatch):
    monkeypatch.setattr(em, "_TOLERANCE", 1e-11)
    monkeypatch.setattr(em, "_MOST_STEPS", 1000)
    shape = SHAPES[name](ROWS)
    ours = em.run_em(shape.features, TRUTH, shape.estimate)
    options = {"reg_covar": 1, "tol": 1e-11, "max_iter": 1000, "random_state": 0}
    theirs = GaussianMixture(3, covariance_type=name, means_init=ours.parameters[0], **options).fit(
        ROWS
    )
    assert ours.log_likelihood == pytest.approx(theirs.score(ROWS) * len(ROWS))
    assert np.allclose(ours.shares.T, theirs.predict_proba(ROWS), atol=1e-3)
    assert (
        3 * (3 + shape.own_parameters + 1) + shape.shared_parameters - 1 == theirs._n_parameters()
    )


def test_the_spectrum_is_that_of_the_dense_matrix():
    fitter = Fitter(ROWS, 0, Threads(1))
    exact = np.linalg.eigvalsh(neighbour_graph._normalised_graph(fitter).toarray())[::-1]
    assert neighbour_graph._spectrum(fitter, 32)[0][:20] == pytest.approx(exact[:20], abs=1e-6)


def test_the_graph_sees_rings():
    rows, truth = make_circles(500, noise=0.03, factor=0.4, random_state=0)
    assert adjusted_rand_score(truth, Fitter(rows, 0, Threads(1)).fit("spectral", 2).labels) == 1


def test_latent_classes_find_their_number_in_categories():
    rng, truth = np.random.default_rng(0), np.arange(900) % 3
    answers = np.where(rng.random((10, 900)) < 0.7, truth, rng.integers(4, size=(10, 900)))
    rows = np.hstack([np.eye(4)[each] for each in answers])
    best = min(
        Fitter(rows, 0, Threads(1)).fits("latent_classes", range(2, 7)), key=lambda it: it.bic
    )
    assert best.labels.max() + 1 == 3
    assert adjusted_rand_score(truth, best.labels) > 0.97


def test_rand_indexes_are_scikit_learns():
    labels = np.random.default_rng(0).integers([[2], [5], [9], [1]], size=(4, 60))
    expected = [[adjusted_rand_score(one, other) for other in labels[1:]] for one in labels]
    assert rand_indexes(labels, labels[1:]) == pytest.approx(np.array(expected))
