from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.fit import fit_plan
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.settings import Preparation
from tests.preparation.support import features, fit, role

N = 200
RNG = np.random.default_rng(0)
NORMAL = RNG.normal(50, 5, N)
DAYS = [date(2025, 1, 1) + timedelta(n) for n in range(N)]


def text(values, form="{}"):
    return [form.format(value) for value in values]


ROLES = [
    ("weight", NORMAL, "number"),
    ("income", RNG.integers(20_000, 90_000, N), "number"),
    ("acid", RNG.integers(0, 50, N), "number"),
    ("tiny", NORMAL * 1e-20, "number"),
    ("offset", NORMAL + 1.7e9, "number"),
    ("price", text(NORMAL * 100, "${:,.2f}"), "number"),
    ("age", [*text(NORMAL[:-30], "{:.0f}"), *["unknown"] * 30], "number"),
    ("line", RNG.permutation(N) + 1000, "counter"),
    ("gappy", np.sort(RNG.choice(4 * N, N, replace=False)) * 10, "counter"),
    ("customerID", RNG.integers(0, 10**7, N), "identifier"),
    ("account", RNG.integers(10**11, 10**12, N), "identifier"),
    ("padded", text(RNG.integers(0, 5000, N), "{:05d}"), "identifier"),
    ("email", text(range(N), "user{}@example.org"), "identifier"),
    ("store_id", RNG.integers(1, 6, N), "category"),
    ("plan", RNG.choice(["gold", "Gold ", "basic"], N), "category"),
    ("active", RNG.random(N) < 0.5, "category"),
    ("ticked", RNG.choice(["x", ""], N), "category"),
    ("doors", RNG.choice(["2", "3", "4", "5+"], N), "ordered"),
    ("seats", RNG.choice(["2", "4", "5", "more"], N), "category"),
    ("ticket", [f"PC {n}" if n % 3 == 0 else str(n * n) for n in range(N)], "mixed"),
    ("town", text(np.arange(N) % 80, "Town {}"), "scattered"),
    ("note", text(range(N), "called about order {}"), "text"),
    (
        "review",
        RNG.choice(["it was not at all what I wanted", "it is the best one that I own"], N),
        "text",
    ),
    ("country", ["Peru"] * N, "constant"),
    ("noise", np.where(np.arange(N) % 2, 0.1 + 0.2, 0.3), "constant"),
    ("sparse", np.where(np.arange(N) % 5, np.nan, NORMAL), "missing"),
    ("void", pa.nulls(N), "missing"),
    ("joined", DAYS, "date"),
    ("typed", text(DAYS, "{:%d/%m/%Y}"), "date"),
    ("tags", [[n] for n in range(N)], "nested"),
]


@pytest.mark.parametrize(("name", "values", "expected"), ROLES, ids=[each[0] for each in ROLES])
def test_each_kind_of_column_gets_its_role(name, values, expected):
    (column,) = fit({name: values}).columns
    assert role(column) == expected
    assert bool(column.warning) == (name in ("seats", "ticket"))


def test_a_saved_plan_gives_the_same_features_in_any_batch():
    table = pa.table({name: values for name, values, _ in ROLES})
    plan = fit_plan(table, Preparation())
    whole = apply_plan(plan, table)
    saved = Plan.model_validate_json(plan.model_dump_json())
    batches = table.select(table.column_names[::-1]).to_batches(70)
    parts = [apply_plan(saved, batch).points for batch in batches]
    np.testing.assert_array_equal(np.vstack(parts), whole.points)
    assert whole.points.shape == (N - 30, len(plan.feature_names))
    assert np.abs(whole.points).max() < 8


def test_an_ordinary_number_is_standardised():
    values = RNG.uniform(0, 1, 201)
    np.testing.assert_allclose(
        features({"x": values})[:, 0], (values - values.mean()) / values.std()
    )


@pytest.mark.parametrize("stray", ["ten", "#DIV/0!", "inf", "12 kg"])
def test_a_stray_word_rejects_its_row_and_the_column_stays_a_number(stray):
    table = pa.table({"rating": [*text(np.arange(N) % 5), stray, "NA"], "y": [*NORMAL, 1, 2]})
    plan = fit_plan(table, Preparation())
    prepared = apply_plan(plan, table)
    assert role(plan.columns[0]) == "number"
    assert np.flatnonzero(~prepared.accepted).tolist() == [N]
    assert prepared.reasons == [f"column 'rating' holds {stray!r}, which is not a number"]


def test_other_columns_or_the_settings_say_what_an_ambiguous_mark_means():
    grouped = ["950", "1.234", "12.500", "700"]
    expected = features({"a": [950, 1234, 12500, 700]})
    np.testing.assert_allclose(features({"a": grouped, "b": ["0,5"] * 4}), expected)
    np.testing.assert_allclose(features({"a": grouped}, decimal=","), expected)
    for doubtful in grouped, ["1,234", "2,500", "3,750", "9"]:
        with pytest.raises(InputError, match=r"'1.234' may set off decimals or thousands"):
            fit({"a": doubtful})


def test_a_second_currency_is_a_stray():
    table = pa.table({"paid": [*text(NORMAL, "${:.2f}"), "€50.00"]})
    assert "'€50.00'" in apply_plan(fit_plan(table, Preparation()), table).reasons[0]


@pytest.mark.parametrize("fault", ["outliers", "heavy tails"])
def test_extreme_values_do_not_take_the_tree_over(fault):
    rng, truth = np.random.default_rng(1), np.arange(600) % 3
    points = np.array([[0, 0, 4], [4, 0, 0], [2, 4, 2]])[truth] + rng.normal(0, 0.5, (600, 3))
    if fault == "outliers":
        points[np.arange(12), np.arange(12) % 3] = rng.uniform(1e3, 1e6, 12)
    else:
        points = 100 * np.exp(2 * points)

    def agreement(rows):
        return adjusted_rand_score(truth, hierarchy.fcluster(hierarchy.ward(rows), 3, "maxclust"))

    assert agreement(points / points.std(axis=0)) < 0.7
    assert agreement(features(dict(zip("abc", points.T, strict=True)))) > 0.9


def test_a_value_that_is_nearly_always_zero_does_not_dwarf_the_rest():
    assert features({"x": [0] * 5000 + [1, 2, 3, 500, 10**9]}).max() <= 6.001


def test_a_category_weighs_as_much_as_it_follows_another_column():
    columns = {"x": NORMAL, "y": RNG.random(N), "region": RNG.choice(list("nesw"), N)}
    plan = fit(columns | {"band": np.where(NORMAL > 50, "high", "low")})
    weights = {column.name: column.weight for column in plan.features}
    # Half of a normal variable explains 2/π of its variance.
    assert weights == {"x": 1, "y": 1, "region": 0.25, "band": pytest.approx(0.8, abs=0.03)}


def test_spellings_of_a_level_agree_and_a_new_level_is_none_of_them():
    plan = fit({"plan": ["gold", "basic", "basic"] * 20}, weights={"plan": 1})
    later = pa.table({"plan": [" GOLD.", "gold", "silver", None]})
    prepared = apply_plan(plan, later)
    np.testing.assert_allclose(prepared.points + np.array([2, 1]) / 3, [[0, 1], [0, 1], [0, 0]])
    assert prepared.reasons == ["it has no value in any column that is clustered"]
    with pytest.raises(InputError, match="no column 'plan'"):
        apply_plan(plan, pa.table({"tier": ["gold"]}))


def test_the_settings_override_each_decision():
    skewed = np.exp(NORMAL / 4)
    columns = {"n": range(N), "code": np.arange(N) % 4, "x": NORMAL, "spend": skewed}
    columns |= {"day": text(DAYS), "gap": [-999, *NORMAL[1:]], "y": NORMAL}
    assert fit(columns).columns[3].log_unit
    settings = {
        "numbers": ["n", "day"],
        "categories": ["CODE"],
        "ignore": ["x"],
        "transform": {"spend": "none", "y": "log"},
        "limits": {"spend": [None, None], "gap": [0, 55]},
        "scale": {"spend": 1000, "gap": 1},
        "weights": {"spend": 2},
        "fill": {"gap": 7},
        "missing_words": [-999],
    }
    plan = fit(columns, **settings)
    found = dict(zip(plan.feature_names, features(columns, **settings).T, strict=True))
    assert [*found] == [*text(range(4), "code={}"), "day", "gap", "n", "spend", "y"]
    np.testing.assert_allclose(found["day"], found["n"], atol=1e-9)
    np.testing.assert_allclose(found["spend"], (skewed - skewed.mean()) / 500)
    assert np.ptp(found["gap"]) == pytest.approx(55 - 7)
    assert plan.columns[-1].log_unit
    assert fit(columns, use=["n", "x"]).used == ["n", "x"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ignore": ["z"]}, "preparation.ignore: there is no column 'z'"),
        ({"numbers": ["kind"]}, "'kind' must hold numbers"),
        ({"transform": {"kind": "log"}}, "no effect on column 'kind'"),
        ({"fill": {"x": "low"}}, "'x' needs a number"),
        ({"use": ["x"], "ignore": ["x"]}, "both use and ignore"),
    ],
)
def test_a_setting_that_cannot_apply_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        fit({"x": NORMAL, "kind": ["a", "b"] * (N // 2)}, **settings)


def test_a_refit_keeps_the_decisions_and_moves_the_figures():
    first = fit({"spend": np.exp(NORMAL / 4), "x": NORMAL, "late": [1] * N})
    tonight = {"spend": NORMAL, "x": np.arange(N), "late": NORMAL}
    assert [role(each) for each in fit(tonight).columns] == ["number", "counter", "number"]
    spend, x, late = fit(tonight, earlier=first).columns
    assert spend.log_unit
    assert (x.centre, role(late)) == ((N - 1) / 2, "number")
