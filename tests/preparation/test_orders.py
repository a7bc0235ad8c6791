import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import ingest
from dendroflow.storage.runs import RunFolder
from tests.preparation.support import features, fit, role

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
OWN = ["seed", "sprout", "bud", "flower", "fruit"]


def answers(words, rows=300, seed=0):
    """Random words, and their places from 1. None is a step that no row has."""
    used = [at for at, word in enumerate(words) if word]
    places = np.random.default_rng(seed).choice(used, rows)
    return [words[at] for at in places], places + 1


@pytest.mark.parametrize(
    "words",
    [
        AGREEMENT,
        [None, None, None, "Agree", "Strongly agree"],
        ["STRONGLY_DISAGREE", "disagree", None, "Agree.", "strongly agree"],
        [None, None, "Neither agree nor disagree", "Somewhat agree", "Strongly agree"],
        [*AGREEMENT[:2], "Somewhat disagree", "Neutral", "Somewhat agree", *AGREEMENT[3:]],
        ["1 - Strongly disagree", "2 - Disagree", "3 - Neutral", None, "5 - Strongly agree"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
        ["Very poor", "Poor", "Average", "Good", "Excellent"],
        ["Very unlikely", "Unlikely", None, "Likely", "Very likely"],
        ["Not at all likely", "Slightly likely", None, "Very likely", "Extremely likely"],
        ["low", "Medium", "HIGH"],
        ["XS", "S", "M", "L", "XL", "XXL"],
        ["Under 18", "18-24", "25–34", None, "45 to 54", "55+"],
        ["Less than $10,000", "$10,000 - $19,999", "$20,000 - $49,999", "$50,000 or more"],
        ["<10k", "10-20k", "20k-50k", ">50k"],
        ["0", "1", "2", "3+"],
        ["< 6 months", "6-12 months", "1-2 years", "2+ years"],
    ],
    ids=lambda words: str(words[-1]),
)
def test_the_usual_words_give_the_features_of_their_numbers(words):
    written, numbers = answers(words)
    other = {"x": np.random.default_rng(1).normal(numbers)}
    np.testing.assert_allclose(features({"q": written} | other), features({"q": numbers} | other))


@pytest.mark.parametrize(
    "words",
    [
        ["S", "M"],
        ["good", "bad"],
        ["negative", "positive"],
        ["M", "F", "I"],
        ["low", "high", "red"],
        ["1-0", "2-1", "0-3"],
        ["1-2", "1-3", "2-5"],
        ["2019-20", "2020-21", "2021-22"],
        ["1a", "2a", "3a"],
    ],
)
def test_other_words_stay_a_category(words):
    assert role(fit({"q": answers(words)[0]}).columns[0]) == "category"


def test_a_non_answer_is_unknown_and_an_unseen_step_has_its_place():
    written, _ = answers([*AGREEMENT[:2], None, *AGREEMENT[3:], "Don't know"])
    plan = fit({"q": written, "x": np.random.default_rng(0).normal(size=300)})
    later = apply_plan(plan, pa.table({"q": [*AGREEMENT, "Don't know"], "x": [0.0] * 6}))
    assert np.ptp(np.diff(later.points[:5, 0])) < 1e-9
    assert later.has_unknown.tolist() == [False] * 5 + [True]
    assert "don't know" in plan.warnings[0]


def test_the_settings_give_an_order_or_take_it_away():
    written, numbers = answers(OWN)
    np.testing.assert_allclose(features({"q": written}, order={"Q": OWN}), features({"q": numbers}))
    assert len(fit({"q": answers(AGREEMENT)[0]}, categories=["q"]).feature_names) == 5
    with pytest.raises(InputError, match="'q' holds other words"):
        fit({"q": written}, order={"q": AGREEMENT})


def test_a_typed_order_lasts_through_parquet_and_into_a_night_of_text(tmp_path):
    written, numbers = answers([*OWN[:2], None, *OWN[3:]])
    frame = pd.DataFrame({"q": pd.Categorical(written, OWN, ordered=True)})
    (tmp_path / "in").mkdir()
    frame[:100].to_parquet(tmp_path / "in/a.parquet")
    frame[100:].to_parquet(tmp_path / "in/b.parquet")
    config = TableInput.parse({"source": str(tmp_path / "in")})
    stored, _ = ingest(config, RunFolder.of("dag", "run"))
    for plan in fit(frame), stored, fit({"q": written}, earlier=stored):
        points = apply_plan(plan, pa.table({"q": written})).points
        np.testing.assert_allclose(points, features({"q": numbers}))


def test_the_bins_of_pandas_cut_are_ordered():
    bins = pd.cut(np.random.default_rng(0).uniform(0, 200, 300), [0, 5, 20, 100, 200])
    np.testing.assert_allclose(features(pd.DataFrame({"q": bins})), features({"q": bins.codes}))
