import numpy as np
import pandas as pd
import pytest

from tests.pipelines.table.support import events, groups, labels

RNG = np.random.default_rng(0)
USUAL = groups(a=9000, b=7000, c=4000)
SETTINGS = {"sample": 400, "k": "2..6"}


def with_rows(points):
    added = pd.DataFrame(points, columns=list("xyz"))
    return pd.concat([USUAL, added.assign(id=[f"r{at}" for at in added.index])], ignore_index=True)


@pytest.mark.parametrize("centre", [(12, 12, 0), (500, 0, 0)], ids=["within range", "far"])
def test_a_group_too_rare_for_the_sample_is_born_lasts_and_ends(night, tmp_path, centre):
    table = with_rows(np.random.default_rng(1).normal(centre, 1, (15, 3)))
    table.loc[3:9000:500, "y"] = None
    for number in 0, 1:
        result = night(table, number, **SETTINGS)
        found = labels(result)
        assert list(found.index[found == 3]) == [f"r{at}" for at in range(15)]
    assert events(result) == []
    assert "found the cluster of 15 rows" in " ".join(result.manifest.notes)
    assigned = result.model.assign(table).drop_columns("reason")
    assert assigned.equals(result.labels().drop_columns("id"))
    assert events(night(USUAL, 2, **SETTINGS)) == [("death", [3], [])]


@pytest.mark.parametrize(
    "points",
    [
        RNG.standard_t(1.5, (3000, 3)) / 2,
        RNG.uniform(-60, 70, (40, 3)),
        RNG.uniform(100, 5000, (15, 3)),
    ],
    ids=["a heavy tail", "scattered outliers", "outliers that clipping gathers"],
)
def test_strange_rows_that_are_no_group_get_no_cluster(night, points):
    result = night(with_rows(points), 0, **SETTINGS)
    assert len(result.manifest.clusters) == 3
    assert (result.labels()["outlier"].to_numpy() > 0.9).sum() >= 15


def test_a_pinned_k_gets_no_further_cluster(night):
    result = night(with_rows(np.random.default_rng(1).normal(500, 1, (15, 3))), 0, sample=400, k=3)
    assert len(result.manifest.clusters) == 3
