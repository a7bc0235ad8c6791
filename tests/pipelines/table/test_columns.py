"""Blanks, sentinels and ordered words, from night to night."""

import numpy as np
import pandas as pd
import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table import prepare
from dendroflow.pipelines.table.report.decisions import decision
from dendroflow.pipelines.table.sample import Sample
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan
from dendroflow.storage.runs import RunFolder
from tests.pipelines.table.support import events, groups, planned
from tests.preparation.support import fit, role

ANSWERS = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"])


def survey(seed=0):
    table, rng = groups(), np.random.default_rng(seed)
    table.loc[::10, "x"] = -999
    table["sparse"] = table["y"].mask(rng.random(len(table)) < 0.65)
    return table.assign(visits=ANSWERS[(table["z"] // 4).clip(0, 3).astype(int) + table.index % 2])


def test_a_plan_that_never_imputed_is_refitted_as_it_began():
    table = survey().drop(columns="id")
    old = fit(table, categories=["visits"], sentinels={"x": []}, ignore=["sparse"]).model_dump()
    for column in old["columns"]:
        column["overrides"] = []
    refitted = fit(table, earlier=Plan.model_validate(old | {"donors": None}))
    assert [role(each) for each in refitted.columns[3:]] == ["missing", "category"]
    assert not refitted.sentinels and refitted.donors is None


def test_decisions_last_until_a_night_is_run_afresh(night):
    first = night(survey().assign(visits=lambda it: it["visits"].replace("Often", "Lots")), 0)
    plans = [first.model.metadata.plan]
    plans.append(night(survey(), 1, accept=True).model.metadata.plan)
    plans.append(night(survey(), 2, afresh=True).model.metadata.plan)
    assert [role(plan.columns[-1]) for plan in plans] == ["category", "category", "ordered"]
    assert events(night(survey(1), 3)) == []


def test_a_new_sentinel_is_named_by_the_gates_and_makes_no_cluster_once_accepted(night):
    night(groups(), 0)
    broken = survey()[groups().columns]
    with pytest.raises(InputError, match="'x' is -999 in 10%"):
        night(broken, 1)
    accepted = night(broken, 1, accept=True)
    assert (events(accepted), accepted.manifest.missing["x"]) == ([], pytest.approx(0.1))
    assert events(night(broken, 2)) == []


def test_gates_outliers_and_decisions_speak_of_ordered_words(night):
    result = night(table := survey(), 0)
    reversed_ = table["visits"].map(dict(zip(ANSWERS, ANSWERS[::-1], strict=True)))
    with pytest.raises(InputError, match=r"'visits' .*'never' became 'always'"):
        night(table.assign(visits=reversed_), 1)
    usual, new = result.model.assign(table[1:3].assign(visits=["Rarely", "Blue"]))["outlier"]
    assert usual.as_py() < 0.5 < new.as_py()
    plan = result.model.metadata.plan
    assert "never < rarely < sometimes < often < always" in decision(plan.columns[-1], plan, 0)
    assert "−999 means missing, in 10%" in decision(plan.columns[0], plan, 0.1)


def test_rows_that_are_alike_but_for_a_blank_make_no_spike_in_the_sample(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice(list("abc"), 900), "x": rng.normal(size=900)})
    table.loc[::3, "x"] = None
    folder = RunFolder.of("dag", "run")
    run_stage("prepare", prepare.run, planned(tmp_path, table, 0, sample=600), folder)
    sample = Sample(folder)
    assert len(np.unique(apply_plan(fit(table), table).points[::3, -1])) == 3
    assert len(np.unique(sample.points[:, -1])) > 590
