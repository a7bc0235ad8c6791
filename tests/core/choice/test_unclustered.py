import numpy as np
import pytest
from scipy.stats import ks_2samp, spearmanr

from dendroflow.core.choice.unclustered import Unclustered


def drawn(rows):
    return Unclustered(rows, np.random.default_rng(1)).draw() + rows.mean(axis=0)


def test_skew_zeros_steps_and_correlations_stay():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 3))
    rows = np.column_stack(
        [np.exp(base[:, 0] / 2), np.exp(base[:, 1]) * (base[:, 1] > 0), base[:, 2] > 1]
    )
    reference = drawn(rows)
    assert ks_2samp(rows[:, 0], reference[:, 0]).statistic < 0.03
    assert (reference[:, 1] == reference[:, 1].min()).sum() == (rows[:, 1] == 0).sum()
    assert np.sort(reference[:, 2]) == pytest.approx(np.sort(rows[:, 2]))
    assert spearmanr(reference).statistic == pytest.approx(spearmanr(rows).statistic, abs=0.06)


def test_a_gap_between_two_peaks_is_filled():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 2)) + np.array([12, 0]) * (np.arange(2000) % 2)[:, None]
    assert not (abs(rows[:, 0] - 6) < 2).any()
    assert (abs(drawn(rows)[:, 0] - 6) < 2).mean() > 0.1
