import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import davies_bouldin_score

from dendroflow import choose_k, cut, linkage, score
from dendroflow.core.indexes import best_partition

RNG = np.random.default_rng(0)
BLOBS = RNG.normal(size=(150, 2)) + np.repeat([[0, 0], [15, 0], [0, 15]], 50, axis=0)
X = np.vstack([BLOBS, [[60, 60], [-60, -60], [60, -60], [-60, 60]]])


@pytest.fixture(scope="module")
def labels():
    return cut(linkage(X), 3, min_size=10)


@pytest.mark.parametrize("typed", [np.asarray, list, np.float32, pd.Categorical])
def test_rows_in_no_cluster_are_left_out_and_counted(labels, typed):
    found = score(X, {"cut": typed(labels)}).loc["cut"]
    assert found.davies_bouldin == pytest.approx(davies_bouldin_score(BLOBS, labels[:150]))
    assert found.noise == 4 / 154


def test_each_partition_leaves_out_its_own_rows(labels):
    partitions = {("a", 1): labels, "none": labels + 1, "all": labels * 0 - 1}
    partitions["b"] = np.maximum(labels - 1, -1)
    weights, truth = RNG.uniform(0.5, 2, 154), RNG.integers(0, 3, 154)
    found = score(X, partitions, weights=weights, truth=truth)
    assert found.index.tolist() == list(partitions)
    for (_, row), own in zip(found.iterrows(), partitions.values(), strict=True):
        assert row.pop("noise") == pytest.approx(np.average(own < 0, weights=weights))
        if (kept := own >= 0).any():
            alone = score(X[kept], {"p": own[kept]}, weights=weights[kept], truth=truth[kept])
            assert row.to_dict() == pytest.approx(alone.loc["p"].to_dict())
        else:
            assert row.isna().all()


def test_nothing_but_noise_has_no_score():
    found = score(X, {"p": np.full(154, -1)})
    assert (found.loc["p", "noise"], best_partition(found, "silhouette")) == (1, None)


def test_noise_is_no_cluster_of_a_candidate(labels):
    assert choose_k(X, 3, {"cut": labels}, resamples=0).candidates.loc["cut", "k"] == 3
