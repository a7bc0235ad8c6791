import numpy as np
import pandas as pd
import pytest

from benchmarks.indexes_coverage import CASES, coverage
from dendroflow import score


@pytest.mark.parametrize("case", CASES)
def test_the_interval_covers_the_exact_value(case):
    covered, width = coverage(case, sample=300)
    assert covered >= 90
    assert 0 < width < 0.1


def test_an_estimate_is_marked_and_ignores_row_order():
    X, labels, _ = CASES["rare clusters"](np.random.default_rng(0))
    partitions = pd.DataFrame({"rare": labels, "halves": X[:, 0] > 0, "one": 0})
    table = score(X, partitions, budget=0, sample=200)
    assert table.attrs["estimated"] == ["silhouette"]
    assert table.attrs["skipped"] == ["dunn_average", "dunn", "connectivity"]
    assert table[table.attrs["skipped"]].isna().all(axis=None)
    assert (table.silhouette_low < table.silhouette_high).tolist() == [True, True, False]
    order = np.random.default_rng(1).permutation(len(X))
    shuffled = score(X[order], partitions.iloc[order], budget=0, sample=200)
    pd.testing.assert_frame_equal(shuffled, table)


def test_a_sample_of_every_row_is_the_exact_value():
    X, labels, weights = CASES["heavy weights"](np.random.default_rng(0))
    exact = score(X, {"p": labels}, "silhouette", weights=weights).iloc[0, 0]
    table = score(X, {"p": labels}, "silhouette", weights=weights, budget=0, sample=10**7)
    assert table.loc["p"].tolist() == pytest.approx([exact] * 3, rel=1e-9)


def test_an_index_that_is_named_is_computed_past_the_budget():
    X, labels, _ = CASES["overlapping"](np.random.default_rng(0))
    names = ["silhouette", "dunn", "connectivity"]
    table = score(X, {"p": labels}, names, budget=0)
    pd.testing.assert_frame_equal(table, score(X, {"p": labels}, names))
    assert table.attrs["estimated"] == []
