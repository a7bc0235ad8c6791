import numpy as np
import pytest
from scipy.stats import binomtest

from dendroflow.reporting.trends import hit_rate, regressions


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (0, 60), (52, 60), (60, 60)])
def test_one_runs_interval_is_wilsons(hits, trials):
    rate = hit_rate([(hits, trials)])
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("together", [1, 20], ids=["independent", "20 data sets hit together"])
def test_the_interval_covers_the_true_rate(together):
    nights = np.random.default_rng(0).binomial(60 // together, 0.8, (1000, 30)) * together
    rates = [hit_rate([(hits, 60) for hits in each.tolist()]) for each in nights]
    assert 0.93 < np.mean([rate.low <= 0.8 <= rate.high for rate in rates]) < 0.98


def test_a_step_is_marked_until_it_is_usual():
    found = regressions([10] * 20 + [20] * 20)
    assert list(found) == list(range(20, 27))
    assert found[20] == 10


@pytest.mark.parametrize(
    "seconds",
    [
        [10, 10, 99],
        [0.1] * 9 + [0.9],
        [100] * 9 + [120],
        [10, 14, 18, 22, 26] * 3 + [30],
        [10 * 1.01**night for night in range(300)],
        np.random.default_rng(0).normal(60, 4, 1000).tolist(),
    ],
    ids=["too few", "too short", "too slight", "within the spread", "growth", "noise"],
)
def test_what_is_no_regression(seconds):
    assert regressions(seconds) == {}
