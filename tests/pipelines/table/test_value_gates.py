"""The gates on values. Most nights here run only the stage that holds the gates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from dendroflow.pipelines.table import prepare
from dendroflow.pipelines.table.gates.checks import GateFailed
from dendroflow.publishing import current
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.sources import drifting
from dendroflow.storage.runs import RunFolder
from tests.pipelines.table.support import day, groups, planned

QUICK = {"k": 3, "sample": 300}


@pytest.fixture
def check(tmp_path):
    """The message of the gate that stops a night, or an empty one."""

    def run(table, number=1, **settings):
        night = planned(tmp_path, table, number, **QUICK | settings)
        try:
            prepare.run(night, RunFolder.of("dag", "check"))
        except GateFailed as failure:
            return str(failure)
        return ""

    return run


@pytest.fixture
def good(night):
    return partial(night, **QUICK)


def shoppers(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame(
        {
            "spend": np.array([40, 90, 400])[kind] * rng.lognormal(0, 0.15, rows),
            "visits": rng.normal(np.array([4, 20, 9])[kind], 1),
            "age": rng.normal(np.array([30, 45, 60])[kind], 3),
        }
    )
    return table.round(2).assign(id=[f"{seed}-{row}" for row in range(rows)])


def some(table, share):
    return np.random.default_rng(1).random(len(table)) < share


def put(name, value, share):
    return lambda table: table.assign(**{name: table[name].mask(some(table, share), value)})


def compute(formula):
    return lambda table: table.eval(formula)


def swap(one, other):
    return lambda table: table.rename(columns={one: other, other: one})


def recode(name, words):
    return lambda table: table.assign(**{name: table[name].replace(words)})


def zeros(table):
    table = table.copy()
    table.loc[some(table, 0.54), table.select_dtypes("number").columns] = 0
    return table


def copy_first_row(table):
    table, columns = table.copy(), table.columns.drop("id", errors="ignore")
    table.loc[some(table, 0.3), columns] = table[columns].iloc[0].to_numpy()
    return table


def misalign(table):
    return table.assign(id=np.roll(table.id, 1))


def shuffle(name):
    return lambda table: table.assign(**{name: np.roll(table[name], 7)})


BAD_NIGHTS = [
    (zeros, "spike", "'spend' is 0 in 5"),
    (put("visits", -999, 0.3), "spike", "'visits' is -999 in 30%"),
    (compute("spend = spend * 100"), "rescaled", "'spend'"),
    (compute("spend = spend / 100"), "rescaled", "'spend'"),
    (compute("spend = 0"), "constant", "'spend' has gone constant"),
    (swap("spend", "age"), "swapped", "'age' and 'spend' have swapped"),
]


def assert_stopped(check, table, breakages, **settings):
    for spoil, gate, words in breakages:
        message = check(spoil(table), **settings)
        assert message.startswith(f"The gate {gate} failed") and words in message, (words, message)


@pytest.mark.parametrize("tonight", [shoppers(), shoppers(1)], ids=["same IDs", "new IDs"])
def test_broken_values_are_stopped_and_each_gate_can_be_switched_off(good, check, tonight):
    first = good(shoppers(), 0)
    assert_stopped(check, tonight, BAD_NIGHTS)
    for spoil, gate, _ in BAD_NIGHTS:
        assert not check(spoil(tonight), gates={gate: None})
    assert not check(zeros(tonight), accept=True)
    assert not check(tonight.eval("spend = spend * 100"), gates={"rescaled": 200})
    assert current("t").uri() == first.uri()


def test_a_message_gives_before_and_after_in_the_columns_units(good, check):
    table = shoppers(rows=601)
    good(table, 0)
    message, median = check(table.eval("spend = spend * 100")), table.spend.median()
    assert f"before, median {median:.4g} (" in message
    assert f"now, median {100 * median:,.0f} (" in message


def test_a_model_without_a_reference_stops_them_too(good, check, monkeypatch):
    save = TableModel.save
    monkeypatch.setattr(
        TableModel, "save", lambda self, to: save(replace(self, reference=None), to)
    )
    assert good(shoppers(), 0).model.reference is None
    assert_stopped(check, shoppers(1), BAD_NIGHTS)
    assert_stopped(check, shoppers(), [(misalign, "moved_rows", "would change cluster")])
    for seed in range(1, 5):
        assert not check(shoppers(seed, 200 * seed + 200))


REAL = {
    "business/loans.csv": [
        (compute("Amount = Amount / 100"), "rescaled", "'Amount'"),
        (compute("Age = Age * 1.6"), "rescaled", "'Age' is about 1.6 times as large"),
        (compute("Age = Age + 40"), "rescaled|shifted", "'Age'"),
        (compute("Price = -Price"), "flipped", "'Price'"),
        (put("Expenses", 99999, 0.04), "spike", "'Expenses' is 99,999"),
        (put("Job", "unknown", 0.3), "spike", "'Job' is 'unknown'"),
        (recode("Home", {"owner": "O", "rent": "R"}), "recoded", "no longer has 'owner'"),
        (recode("Records", {"yes": "no", "no": "yes"}), "flipped", "'Records'"),
        (shuffle("Price"), "shuffled", "'Price'"),
    ],
    "business/survey.csv": [
        (compute("N1 = 7 - N1"), "flipped", "'N1'"),
        (compute("C2 = C2 - 1"), "recoded", "'C2'"),
        (swap("N3", "E1"), "swapped", "'N3'"),
        (put("O2", 3, 0.5), "spike", "'O2' is 3"),
    ],
    "real/wine-colour.csv": [
        (compute("x11 = x11 * 2.2"), "rescaled", "'x11' is about 2.2 times as large"),
        (compute("x9 = x9 + 0.5"), "shifted", "'x9' has moved by 0.5"),
        (lambda t: t.assign(x1=t.x1.mask(some(t, 0.2), t.x1 * 100)), "rescaled|out_of", "'x1'"),
        (copy_first_row, "spike", "'x1'"),
    ],
}


@pytest.mark.parametrize("file", REAL)
@pytest.mark.parametrize("has_ids", [True, False], ids=["recurring IDs", "other rows"])
def test_real_tables_are_stopped_only_when_broken(good, check, shared_data, file, has_ids):
    whole = pd.read_csv(shared_data / file).sample(2400, random_state=0)
    if has_ids:
        whole["id"] = [f"r{row}" for row in whole.index]
    good(whole[:1200], 0)
    tonight = whole[100:1300] if has_ids else whole[1200:]
    assert not check(tonight)
    assert not check(whole)
    for spoil, gates, words in REAL[file]:
        message = check(spoil(tonight))
        assert message.startswith(tuple(f"The gate {each}" for each in gates.split("|"))), words
        assert words in message
    if has_ids:
        assert "would change cluster" in check(misalign(tonight))


def test_two_columns_of_one_distribution_are_told_apart_by_ids(good, check):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("xyz"))
    table["id"] = [f"r{row}" for row in table.index]
    good(table, 0)
    assert "'x' and 'y' have swapped" in check(swap("x", "y")(table))
    assert "'z' is reversed" in check(table.eval("z = -z"))


def test_small_samples_of_one_table_pass(good, check, shared_data):
    whole = pd.read_csv(shared_data / "business/loans.csv")
    good(whole.sample(40, random_state=0), 0)
    assert not any(check(whole.sample(40, random_state=seed)) for seed in range(1, 9))


def test_seasons_and_segments_that_come_and_go_pass(good, check):
    def customers(number):
        return drifting.customers(day(number), 600)[0].to_pandas()

    good(customers(8), 8, k=5)
    for number in 9, 18, 23, 200:
        assert not check(customers(number), number, k=5)
    assert not check(customers(9).eval("basket = basket * 1.3"), 9, k=5)


@pytest.mark.parametrize(
    ("window", "start", "gaps"),
    [(9999, "1997-01-03", [1, 30]), (9999, "1997-07-01", [1, 31, 365]), (180, "1997-07-01", [31])],
)
def test_recency_may_rise_and_rows_leave_a_window(good, check, shared_data, window, start, gaps):
    log = pd.read_csv(shared_data / "business/cdnow-purchases.csv").query("customer_id % 8 == 0")
    bought = (pd.to_datetime(log.date) - pd.Timestamp(start)).dt.days

    def customers(number):
        past = log.assign(age=number - bought).query("age >= 0")
        totals = past[past.age < window].groupby("customer_id").amount.agg(["size", "sum"])
        recency = past.groupby("customer_id").age.min().to_frame("recency")
        return recency.join(totals.round(2)).fillna(0).rename_axis("id").reset_index()

    good(customers(0), 0)
    for gap in gaps:
        assert not check(customers(gap), gap)
    assert "'recency'" in check(customers(1).eval("recency = recency * 100"))
    assert "'sum' is 0 in" in check(put("sum", 0, 0.3)(customers(gaps[-1])), gaps[-1])


def test_the_reference_is_that_of_a_night_which_kept_its_model(good):
    good(shoppers(), 0, refit="on_drift")
    result = good(shoppers(1), 1, refit="on_drift")
    assert not result.manifest.refitted
    assert sorted(result.model.reference.column("spend")) == sorted(shoppers(1).spend)


def test_gates_hold_across_a_change_of_settings(good, check):
    good(shoppers(), 0)
    broken, other = shoppers(1).eval("spend = 0"), {"k": 2, "preparation": {"ignore": ["age"]}}
    assert "'spend' has gone constant" in check(broken, **other)
    assert not check(shoppers(1).eval("age = age * 100"), **other)
    assert not check(broken.assign(spend=np.nan), preparation={"ignore": ["spend"]})


def test_other_settings_on_the_same_input_fail_no_gate(night):
    table = put("z", -1, 0.3)(groups()).assign(w=["1.5", "2.5", "3", "bad"] * 67 + ["4", "5"])
    night(table, 0, preparation={"ignore": ["w"]})
    settings = {"numbers": ["w"], "missing_words": ["-1"]}
    assert night(table, 1, preparation=settings).manifest.rejected_rows == 67
    night(table.assign(w=np.random.default_rng(0).normal(size=270)), 2, accept=True)
    same = table.assign(w=np.random.default_rng(0).normal(size=270))
    assert len(night(same, 3, preparation={"use": ["w"]}).manifest.clusters) == 1


def test_a_table_whose_rows_always_move_is_accepted_once(good, check):
    def redrawn(seed):
        return shoppers(seed).assign(id=shoppers().id)

    good(redrawn(0), 0)
    assert "moved_rows" in check(redrawn(1))
    good(redrawn(1), 1, accept=True)
    assert not check(redrawn(2), 2)
