import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_circles

from dendroflow.core.models import Descent, Gaussians, Nearest
from dendroflow.core.models.division import Division


def two_clouds(apart, rows=4000):
    """They differ along x alone, in which they spread least."""
    truth = np.arange(rows) % 2
    points = np.random.default_rng(0).normal(size=(rows, 3)) * [1, 2, 2]
    points[:, 0] += apart * (truth - 0.5)
    return points, truth


def model_of(kind, points, apart):
    centres = np.array([[-apart / 2, 0, 0], [apart / 2, 0, 0]])
    return {
        "centres": Nearest.of_centres(centres),
        "rows": Nearest(points, (points[:, 0] > 0).astype(int)),
        "descent": Descent.of_splits(centres[None], np.array([0])),
        "mixture": Gaussians.of([0.5, 0.5], centres, [np.diag([1, 4, 4])] * 2),
    }[kind]


@pytest.mark.parametrize("apart", [3, 12])
@pytest.mark.parametrize("kind", ["centres", "rows", "descent", "mixture"])
def test_probabilities_are_near_the_true_posterior(kind, apart):
    points, _ = two_clouds(apart)
    division = Division.of(model_of(kind, points, apart), points)
    errors = np.abs(division.probabilities(points)[:, 1] - expit(apart * points[:, 0]))
    assert errors.mean() < 0.02
    assert np.quantile(errors, 0.99) < 0.15
    if apart == 3:
        assert division.probabilities(np.zeros((1, 3)))[0] == pytest.approx(0.5, abs=0.05)


def test_rows_of_rings_are_sure_and_the_gap_is_not():
    points, labels = make_circles(1000, noise=0.04, factor=0.4, random_state=0)
    division = Division.giving(labels, points)
    assert (division.predict(points) == labels).mean() > 0.99
    for each in division, Division.of(Nearest(points, labels), points):
        assert each.probabilities(points)[np.arange(1000), labels].mean() > 0.95
        ray = np.linspace([0.4, 0], [1, 0], 2000)
        assert each.probabilities(ray).max(axis=1).min() < 0.6


def test_parts_nest_and_can_be_dropped():
    rows = np.arange(8.0).repeat(5)[:, None]

    def halves(low, high):
        return Division.of(Nearest.of_centres([[low], [high]]), rows)

    division = halves(1.5, 5.5).dividing(1, halves(4.5, 6.5)).dividing(1, halves(4, 5))
    leaves = np.repeat([0, 0, 0, 0, 1, 2, 3, 3], 5)
    assert division.predict(rows).tolist() == leaves.tolist()
    assert division.probabilities(rows).sum(axis=1) == pytest.approx(1)
    kept = division.keeping(np.array([True, True, True, False]))
    assert kept.predict(rows).tolist() == np.minimum(leaves, 2).tolist()
    coarse, examples = division.down_to(np.array([7, 8, 8, 9]))
    assert examples[coarse.predict(rows)].tolist() == np.where(leaves == 2, 1, leaves).tolist()
    assert division.refitted(100 * rows, leaves).predict(100 * rows).tolist() == leaves.tolist()
