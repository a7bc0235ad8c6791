import numpy as np
import pandas as pd

from dendroflow.pipelines.table.republish import split_cluster
from tests.pipelines.experiment.test_study_report import HOSTILE
from tests.pipelines.table.support import day, groups, labels, run
from tests.pipelines.table.test_report import FINDINGS, cells, report

RNG = np.random.default_rng(0)


def summaries(tmp_path, table, clusters):
    return [row[-1] for row in cells(report(tmp_path, FINDINGS, table, clusters), "sizes")[1:]]


def test_a_summary_names_one_of_the_columns_that_say_the_same(tmp_path):
    clusters = np.repeat([7, 2, 4], [200, 150, 100])
    spend = RNG.normal(100 + 40 * (clusters == 7), 10)
    table = pd.DataFrame({"euros": spend, "dollars": spend * 1.1, "pounds": spend * 0.8})
    table["age"] = RNG.normal(40 + 8 * (clusters == 7), 8)
    table["web"] = table["web backup"] = np.where(clusters == 4, "no", "yes")
    first, _, last = summaries(tmp_path, table, clusters)
    assert first == "high euros · high age · web is yes"
    assert last == "web is no · low euros · low age"


def test_clusters_that_would_read_alike_are_told_apart_by_figures(tmp_path):
    clusters = np.repeat([7, 2, 4], [400, 50, 40])
    balance = np.select([clusters == 2, clusters == 4], [500, 900], 100) + np.arange(490) % 4
    table = pd.DataFrame({"balance": balance, "cash": RNG.normal(50 - 15 * (clusters != 7), 5)})
    assert summaries(tmp_path, table, clusters)[1:] == [
        "low cash · balance typically 500 to 502",
        "low cash · balance typically 900 to 902",
    ]


def test_a_report_follows_outcomes_by_night_and_names_the_strangest_row(tmp_path, one_level):
    table = groups().rename(columns={"z": HOSTILE})
    run(tmp_path, table.assign(left=np.arange(270) % 2), 0, k=3)
    first = run(tmp_path, table.assign(left=np.arange(270) % 2), 0, k=3, outcome="left")
    assert "left" not in first.model.metadata.plan.used
    table.loc[130, "y"] = -40
    result = run(tmp_path, table.assign(left=np.arange(270) < 30), 1, k=3, outcome="left")
    html, (own,) = result.read_text("report.html"), set(labels(result)[:120])
    header, largest, *_ = cells(html, "outcome-1")
    assert (header[-1], largest[-1]) == (str(day(0)), "50.0%")
    assert largest[:3] == [f"Cluster {own}", "25.0%", "18.1% to 33.4%"]
    strangest = cells(html, "strangest")[1]
    assert strangest[0] == "b010" and strangest[-1].startswith("y −40 (")

    split = split_cluster("t", own).manifest
    ids = {each.id for each in split.clusters}
    assert own not in ids and set(split.rules.clusters) == set(split.outcomes[0].clusters) == ids
