"""The float32 bound, against distances in exact arithmetic."""

from fractions import Fraction

import fastcluster
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from benchmarks.tree_check import first_wrong_merge
from dendroflow.core.lanes import LANES, kernel
from dendroflow.core.metrics import embed
from dendroflow.core.neighbours import nearest_rows
from dendroflow.core.rows import EUCLIDEAN, SQUARED
from dendroflow.core.runner import Threads
from dendroflow.core.screen import Screened, greatest_slack, screen_centre, screen_rows
from dendroflow.core.tiles import TILE_ROWS, fill_tile, lane_buffer, pack
from dendroflow.core.trees import Checkpoints, build_tree
from dendroflow.core.trees.nearest import NearestRows
from tests.core.trees.cases import assert_same_tree
from tests.core.trees.test_resume import History


def twins(rng, count, columns, gap):
    half = rng.normal(size=(count - count // 2, columns))
    return np.concatenate([half, half + gap * rng.normal(size=half.shape)])[:count]


SHAPES = {
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "one offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e8,
    "two offsets": lambda rng, n, d: rng.normal(size=(n, d)) + rng.choice([0, 1e8], (n, 1)),
    "tiny units": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-300,
    "tiny columns": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-45, 1, d),
    "tiny rows": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-45, 1, (n, 1)),
    "near-duplicates": lambda rng, n, d: twins(rng, n, d, 10.0 ** rng.integers(-15, -1)),
    # Every product rounds the same way, which is the worst case for a sum.
    "equal columns": lambda rng, n, d: np.repeat(twins(rng, n, 1, 1e-7), d, axis=1),
}


@kernel
def _tile(rows, norm, panel, tile):
    pack(rows, 0, len(rows), panel)
    fill_tile(panel, rows, 0, len(rows), norm, tile)


def bounds(points, kind):
    """From the first 32 points to all, of which there are 64 at most."""
    rows, tile = screen_rows(points, screen_centre(points)), lane_buffer(TILE_ROWS)
    _tile(rows, Screened(kind), lane_buffer(rows.shape[1], dtype=np.float32), tile)
    return tile[: len(points), : min(len(points), LANES)]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(sorted(SHAPES)),
    st.integers(2, TILE_ROWS),
    st.sampled_from([1, 2, 3, 17, 40, 384, 1536]),
    st.integers(0, 2**16),
)
def test_no_bound_exceeds_its_distance(shape, count, columns, seed):
    points = embed(SHAPES[shape](np.random.default_rng(seed), count, columns), "euclidean").points
    squares, bound = cdist(points, points[:LANES], "sqeuclidean"), bounds(points, SQUARED)
    assert (bound <= squares).all()
    assert (squares <= bound + greatest_slack(screen_rows(points, screen_centre(points)))).all()
    assert (bounds(points, EUCLIDEAN) <= np.sqrt(squares)).all()
    a, b = np.unravel_index(np.argmax(bound / (squares + 1e-300)), bound.shape)
    differences = (Fraction(x) - Fraction(y) for x, y in zip(points[a], points[b], strict=True))
    assert Fraction(bound[a, b]) <= sum(each**2 for each in differences)


@pytest.mark.parametrize("shape", ["noise", "one offset", "tiny units"])
def test_bounds_are_tight_enough_to_rule_pairs_out(shape):
    points = embed(SHAPES[shape](np.random.default_rng(0), 61, 384), "euclidean").points
    squares = cdist(points, points[:LANES], "sqeuclidean")
    np.testing.assert_allclose(bounds(points, SQUARED), squares, rtol=1e-4)


@pytest.mark.parametrize("method", ["average", "complete", "ward"])
@pytest.mark.parametrize("shape", ["noise", "two offsets", "near-duplicates"])
def test_a_screened_tree_is_fastclusters_on_any_threads(shape, method, monkeypatch):
    monkeypatch.setattr("dendroflow.core.trees.plan.FEWEST_SECONDS_FOR_ALL_PAIRS", 0)
    monkeypatch.setattr("dendroflow.core.trees.plan.MOST_FOR_MATRIX", 400)
    rows = SHAPES[shape](np.random.default_rng(1), 1500, 48)
    one, three = (build_tree(rows, method, runner=Threads(count)) for count in (1, 3))
    np.testing.assert_array_equal(one.matrix, three.matrix)
    # At 10⁸ from the origin, a centre has eight digits left.
    assert_same_tree(one.matrix, fastcluster.linkage(rows, method), rtol=1e-7)
    if shape == "noise":  # Exact passes would take every pair twice.
        assert one.pairs < one.passes * len(rows) ** 2 / 3


@pytest.mark.parametrize("shape", ["noise", "two offsets", "tiny rows", "tied"])
def test_complete_linkage_on_bounds_is_exact_or_hands_over(shape, monkeypatch):
    monkeypatch.setattr("dendroflow.core.trees.plan.FEWEST_SECONDS_FOR_ALL_PAIRS", 0)
    monkeypatch.setattr("dendroflow.core.trees.plan.FEWEST_FOR_LISTS", 500)
    rows = np.eye(700) if shape == "tied" else SHAPES[shape](np.random.default_rng(3), 700, 700)
    rows, history = rows[:300], History()
    tree = build_tree(rows, "complete", checkpoints=Checkpoints(history, 100, every_seconds=0))
    assert first_wrong_merge(tree.matrix, pdist(rows), "complete") is None
    assert "round.matrix_of_bounds.lines" in history.states[0]
    assert tree.passes == (1 if shape == "noise" else 2)
    for state in history.states[::3]:
        resumed = build_tree(rows, "complete", checkpoints=Checkpoints(History(state)))
        np.testing.assert_array_equal(resumed.matrix, tree.matrix)


@pytest.mark.parametrize("shape", ["noise", "two offsets", "near-duplicates", "tiny rows"])
def test_screened_searches_find_the_nearest_rows(shape):
    rows = SHAPES[shape](np.random.default_rng(2), 1100, 70)
    rows[-3:] *= 1e25  # Their squares overflow float32.
    squares = cdist(rows, rows, "sqeuclidean")
    found, _ = NearestRows(rows[:1000], "euclidean").find(rows[1000:])
    np.testing.assert_allclose(squares[range(1000, 1100), found], squares[1000:, :1000].min(1))
    np.fill_diagonal(squares, np.inf)
    found = np.take_along_axis(squares, nearest_rows(rows, 5, Threads(2)), axis=1)
    np.testing.assert_allclose(found, np.sort(squares)[:, :5])
