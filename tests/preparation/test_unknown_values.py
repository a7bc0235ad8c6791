import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp

from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan
from tests.preparation.support import features, fit, role

N = 2000


def blanked(values, share, seed=1):
    return pa.array(values, mask=np.random.default_rng(seed).random(len(values)) < share)


def two_groups(informative, noise=0, rows=N):
    rng, group = np.random.default_rng(0), np.arange(rows) % 2
    columns = {f"a{at}": rng.normal(8 * group) for at in range(informative)}
    return group, columns | {f"n{at}": rng.normal(size=rows) for at in range(noise)}


@pytest.mark.parametrize("share", [0.3, 0.55, 0.8])
def test_a_column_keeps_its_two_peaks_without_a_spike(share):
    _, columns = two_groups(1, noise=2)
    prepared = apply_plan(
        fit(columns := columns | {"a0": blanked(columns["a0"], share)}), pa.table(columns)
    )
    drawn, known = (prepared.points[at, 0] for at in (prepared.has_unknown, ~prepared.has_unknown))
    assert (prepared.has_unknown == np.asarray(columns["a0"].is_null())).all()
    assert ks_2samp(drawn, known).statistic < 0.08
    assert np.unique(drawn, return_counts=True)[1].max() < 0.02 * N


def test_draws_from_few_values_are_no_copies_and_fill_no_valley():
    rng = np.random.default_rng(0)
    peaks = rng.normal(10 * (np.arange(N) % 6))
    rows = pa.table({"a": blanked(peaks, 0.85), "b": rng.normal(size=N)})
    plan = fit(rows)
    drawn = apply_plan(plan, rows).points[:, 0] * plan.columns[0].scale + plan.columns[0].centre
    assert len(np.unique(drawn)) > 0.95 * N
    assert ((drawn + 5) % 10 - 5).std() < 1.25


def test_zeros_and_ratings_are_drawn_exactly():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(size=N) * (rng.random(N) < 0.5)
    columns = {"a": blanked(amounts, 0.4), "b": blanked(rng.integers(1, 6, N), 0.4, 2)}
    points = features(columns | {"c": rng.normal(size=N)})
    assert (points[:, 0] == points[:, 0].min()).mean() == pytest.approx(0.5, abs=0.04)
    assert len(np.unique(points[:, 1])) == 5


def test_a_drawn_value_comes_from_the_rows_own_group_among_many_idle_columns():
    group, columns = two_groups(2, noise=30)
    points = features(columns | {"a0": blanked(columns["a0"], 0.5)})
    assert ((points[:, 0] > 0) == group).mean() > 0.995


def test_cells_that_are_missing_together_are_drawn_to_agree():
    _, columns = two_groups(2, noise=3)
    points = features(columns | {name: blanked(columns[name], 0.4) for name in ("a0", "a1")})
    assert ((points[:, 0] > 0) == (points[:, 1] > 0)).mean() > 0.995


def test_draws_differ_as_far_as_the_rest_of_the_row_leaves_doubt():
    def sides(informative):
        _, columns = two_groups(informative, noise=2)
        rows = pa.table(columns | {"a0": blanked(columns["a0"], 0.3)})
        plan = fit(rows)
        draws = np.array([apply_plan(plan, rows, draw).points[:, 0] for draw in range(8)])
        is_unknown = apply_plan(plan, rows).has_unknown
        assert not np.ptp(draws[:, ~is_unknown], axis=0).any()
        return np.ptp(np.sign(draws[:, is_unknown]), axis=0).mean() / 2

    assert sides(1) > 0.85
    assert sides(2) < 0.02


def test_identical_rows_can_each_have_a_draw_of_their_own():
    rows = pa.table(
        {"kind": ["a", "b"] * 500, "x": blanked(two_groups(1, rows=1000)[1]["a0"], 0.3)}
    )
    plan, alike = fit(rows), rows.filter(rows["x"].is_null())
    assert len(np.unique(apply_plan(plan, alike).points[:, -1])) == 2
    assert len(np.unique(apply_plan(plan, alike, np.arange(len(alike))).points[:, -1])) > 150


def test_features_depend_neither_on_the_batch_nor_on_the_order_of_the_fitted_rows():
    group, columns = two_groups(2, noise=1)
    columns["kind"] = np.array(["cat", "dog"])[group]
    rows = pa.table({name: blanked(one, 0.2, at) for at, (name, one) in enumerate(columns.items())})
    whole = apply_plan(fit(rows), rows).points
    saved = Plan.model_validate_json(fit(rows[::-1]).model_dump_json())
    parts = [apply_plan(saved, batch).points for batch in rows.to_batches(333)]
    np.testing.assert_array_equal(np.vstack(parts), whole)
    assert np.isfinite(whole).all()


def test_new_rows_may_lack_what_no_fitted_row_did():
    group, columns = two_groups(2)
    plan = fit(columns | {"kind": np.array(["cat", "dog"])[group]})
    later = pa.table({"a0": [0.0, 8.0], "a1": [None, None], "kind": [None, None]})
    assert np.sign(apply_plan(plan, later).points).tolist() == [[-1, -1, 1, -1], [1, 1, -1, 1]]


def test_blanks_are_a_level_only_beside_ticks_or_on_request():
    columns = {"kind": blanked(["a", "b"] * 100, 0.4), "tick": blanked(["x"] * 200, 0.4, 2)}
    assert sorted(fit(columns).feature_names) == ["kind=a", "kind=b", "tick=", "tick=x"]
    assert "kind=" in fit(columns, fill={"kind": ""}).feature_names
    assert not apply_plan(fit(columns, fill={"kind": "a"}), pa.table(columns)).has_unknown.any()


def test_a_column_with_few_values_is_left_out():
    columns = {"x": two_groups(1)[1]["a0"], "kind": ["a", "b"] * (N // 2)}
    plan = fit({name: blanked(values, 0.95) for name, values in columns.items()})
    assert [role(each) for each in plan.columns] == ["missing", "missing"]


RNG = np.random.default_rng(0)
CLOUD, AMOUNTS = RNG.normal(50, 10, N), RNG.lognormal(6, 1, N).round(2)


def with_value(values, value, share=0.1):
    return np.where(np.arange(len(values)) < share * len(values), value, values)


@pytest.mark.parametrize(
    ("values", "sentinel", "share"),
    [
        (CLOUD, -999, 0.1),
        (CLOUD, 9999, 0.1),
        (CLOUD, 999, 0.002),
        (CLOUD, -999, 0.6),
        (CLOUD - 50, -99, 0.1),
        (CLOUD * 100, 9999, 0.1),
        (CLOUD.astype(np.float32), np.float32(999.9), 0.1),
        (AMOUNTS, 9999, 0.1),
        (AMOUNTS, 99999, 0.02),
        (AMOUNTS, -1, 0.05),
        (RNG.integers(0, 365, N), -1, 0.2),
        (RNG.integers(1, 6, N), 99, 0.05),
        (RNG.integers(1, 6, N), -9, 0.05),
    ],
)
def test_a_sentinel_counts_as_a_blank_and_is_named(values, sentinel, share):
    given = with_value(values, sentinel, share)
    columns = {"x": given, "y": CLOUD[::-1]}
    blank = pa.array(given, mask=given == sentinel)
    np.testing.assert_array_equal(features(columns), features(columns | {"x": blank}))
    assert f"'x', {sentinel:g} is taken to mean missing" in fit(columns).warnings[0]
    assert not fit(columns, sentinels={"x": []}).sentinels


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", with_value(CLOUD, 0)),
        ("x", with_value(CLOUD, 5000, 0.02)),
        ("x", with_value(AMOUNTS, 999)),
        ("x", RNG.choice([9, 19, 49, 99, 999], N)),
        ("price", RNG.choice([20, 50, 120, 999], N)),
        ("x", RNG.integers(-1, 2, N)),
        ("x", RNG.choice([-1, 1], N)),
        ("x", RNG.integers(-1, 30, N)),
        ("x", RNG.normal(10, 3.5, N).round().clip(-1)),
        ("x", RNG.integers(0, 100, N)),
        ("x", RNG.integers(9000, 10_000, 20_000)),
        ("x", RNG.normal(0, 0.6, N).clip(-1, 1)),
        ("x", AMOUNTS.clip(0, 999)),
    ],
)
def test_a_real_value_is_no_sentinel(name, values):
    assert not fit({name: values}, numbers=[name]).sentinels


def test_sentinels_that_leave_a_row_empty_reject_it():
    rows = pa.table({"x": [*map(str, with_value(CLOUD, -999)), "kg"]})
    assert apply_plan(fit(rows), rows).accepted.sum() == 0.9 * N


def test_the_settings_name_sentinels_of_ones_own():
    plan = fit({"x": with_value(CLOUD, 0), "y": with_value(CLOUD, 0)}, sentinels={"x": [0]})
    assert (plan.sentinels, plan.warnings) == ({"x": {0: 0.1}}, [])
