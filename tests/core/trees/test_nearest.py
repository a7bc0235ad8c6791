"""What summaries rest on: nearest rows, samples and the cost estimate."""

from functools import partial, reduce

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dendroflow.core.trees import build_tree
from dendroflow.core.trees.cost import ORDINARY_CORE, core_seconds
from dendroflow.core.trees.nearest import NearestRows
from dendroflow.core.trees.plan import pair_seconds
from dendroflow.core.trees.sampling import combine, draw
from tests.core.trees.cases import blobs, lattice


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_nearest_rows_equal_a_plain_search(metric):
    reference, rows = blobs(700, 5), blobs(1001, 5, seed=1)
    found, _ = NearestRows(reference, metric).find(rows)
    np.testing.assert_array_equal(found, cdist(rows, reference, metric).argmin(axis=1))


def test_of_tied_rows_the_first_is_nearest():
    reference, rows = lattice(500, 3, side=6) * 2, lattice(2000, 3, side=12, seed=1)
    found, _ = NearestRows(reference, "euclidean").find(rows)
    np.testing.assert_array_equal(found, cdist(rows, reference).argmin(axis=1))


def test_a_sample_of_parts_is_the_sample_of_the_whole():
    rows = lattice(5000, 3, side=10)
    whole = draw(rows, 100)
    parts = np.array_split(np.random.default_rng(0).permutation(rows), 7)
    joined = reduce(partial(combine, size=100), (draw(part, 100) for part in parts))
    np.testing.assert_array_equal(joined.rows, whole.rows)
    assert len(np.unique(whole.rows, axis=0)) == 100


def test_rows_are_drawn_by_their_odds():
    rows = np.arange(30_000.0)[:, None]
    drawn = draw(rows, 1000, odds=np.array([0.0, 1.0, 3.0])[np.arange(30_000) % 3]).rows
    assert np.bincount(drawn[:, 0].astype(int) % 3) == pytest.approx([0, 250, 750], abs=50)


@pytest.mark.parametrize(("method", "columns"), [("average", 20), ("average", 2), ("ward", 8)])
def test_the_estimate_is_near_the_work_done(method, columns):
    rows = blobs(48_000, columns)
    work = build_tree(rows, method).pairs * pair_seconds(columns) + len(rows) * 1e-5
    estimate = core_seconds(rows, method, "euclidean")
    assert work / 1.5 < estimate / ORDINARY_CORE < work * 1.5
    assert estimate == core_seconds(np.concatenate([rows[::-1], rows]), method, "euclidean")
