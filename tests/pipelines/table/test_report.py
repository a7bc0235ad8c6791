from datetime import date

import numpy as np
import pandas as pd
import pytest

from dendroflow.pipelines.table.report import profiles
from dendroflow.pipelines.table.report.description import describe
from dendroflow.pipelines.table.report.page import render
from dendroflow.preparation import table_input
from dendroflow.preparation.settings import TableInput
from dendroflow.storage.findings import Changes, Cluster, Event, Findings, Flow
from dendroflow.storage.inputs import read_places
from dendroflow.storage.runs import RunFolder
from tests.pipelines.experiment.test_study_report import HOSTILE, Page, as_a_browser_sees
from tests.pipelines.table.support import stored_labels

RNG = np.random.default_rng(0)
CLUSTERS = np.repeat([7, 2, 4], [301, 201, 5])
SHOP = pd.DataFrame(
    {
        "id": [f"<i>{n:03d}" for n in range(507)],
        "spend": (RNG.lognormal(3, 0.3, 507) * np.select([CLUSTERS == 2], [30], 1)).round(),
        "age": RNG.integers(20, 60, 507) + 40 * (CLUSTERS == 4),
        HOSTILE: np.where(CLUSTERS == 7, "<b>Gold", "Basic"),
        "country": "Peru",
    }
)
FINDINGS = Findings(
    table=HOSTILE,
    clusters=[Cluster(id=2, name=HOSTILE, stability=0.9), Cluster(id=4), Cluster(id=7)],
    basis="valleys",
    curves={"silhouette": {2: 0.5, 3: 0.6, 4: None}},
    notes=[HOSTILE],
    changes=Changes(
        since=date(2026, 1, 1),
        events=[Event(kind="split", before=[7], after=[7, 4]), Event(kind="death", before=[1])],
        sizes_before={7: 310, 2: 190, 1: 9},
        names_before={1: "Lapsed"},
        compared_rows=500,
        moved_rows=15,
        flows=[Flow(before=7, after=2, rows=6), Flow(before=2, after=2, rows=190)],
    ),
)


def report(tmp_path, findings=FINDINGS, table=SHOP, clusters=CLUSTERS, tail=""):
    (tmp_path / "shop.csv").write_text(table.to_csv(index=False) + tail)
    folder, config = RunFolder(tmp_path / "run"), TableInput(source=str(tmp_path / "shop.csv"))
    (dataset,) = table_input.run(config, folder).datasets
    ids, leaves = np.unique(clusters[read_places(folder, dataset)], return_inverse=True)
    described = describe(stored_labels(folder, leaves), ids)._replace(strangest=[])
    return render(folder, findings, HOSTILE, described)


def cells(html, table):
    return [[" ".join(cell.split()) for cell in row] for row in Page(html).tables[table]]


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    return report(tmp_path_factory.mktemp("shop"), tail="x,<u>,30,Basic,Peru\n")


def test_sizes_and_profiles_are_in_the_tables_own_units(html):
    assert [row[:3] for row in cells(html, "sizes")[1:]] == [
        ["Cluster 7", "301", "59%"],
        [f"{HOSTILE} (2)", "201", "40%"],
        ["Cluster 4", "5", "1.0%"],
    ]
    medians = SHOP.groupby(CLUSTERS)[["spend", "age"]].median().loc[[7, 2, 4]]
    compared = {name: values for name, *values in cells(html, "compared")}
    for name in medians:
        assert list(map(float, compared[name])) == medians[name].tolist()
    assert cells(html, "traits-4")[0][0] == "high age"
    assert [f"{HOSTILE} is <b>Gold", "100% of its rows, against 0% elsewhere", ""] in cells(
        html, "traits-7"
    )


def test_typical_rows_are_real_and_central(html):
    header, *rows = cells(html, "typical-2")
    members = SHOP[CLUSTERS == 2].set_index("id")
    assert len(rows) == 3
    for row in rows:
        age = int(row[header.index("age")])
        assert age == members.loc[row[0], "age"]
        assert abs(age - members["age"].median()) < 5


def test_changes_decisions_and_rejects_are_told(html):
    assert cells(html, "growth")[1:] == [
        ["Cluster 7", "310", "301", "−9", ""],
        [f"{HOSTILE} (2)", "190", "201", "+11", "6 from Cluster 7"],
        ["Cluster 4", "–", "5", "new", ""],
        ["Lapsed (1)", "9", "–", "gone", ""],
    ]
    assert "3% of the rows moved" in html
    assert "Few rows lie between" in html
    assert [row[0] for row in cells(html, "left-out")[1:]] == ["id", "country"]
    assert cells(html, "used")[1][3].startswith("Logarithm")
    assert cells(html, "reasons")[1] == ["1", "column 'spend' holds '<u>', which is not a number"]


def test_a_browser_needs_no_other_file_and_keeps_users_text_as_text(html, tmp_path):
    tags = Page(as_a_browser_sees(html, tmp_path)).tags
    names = [tag for tag, _ in tags]
    assert (names.count("svg"), names.count("circle")) == (2, 507 + 3 + 1)
    assert not {"script", "u"} & {*names}
    links = [v for _, tag in tags for k, v in tag.items() if k.endswith(("href", "src"))]
    assert all(link.startswith("#") for link in links)


def test_a_sample_keeps_small_clusters_and_weighs_them_fairly(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "SAMPLE_ROWS", 1000)
    clusters = np.repeat([7, 2, 4], [9000, 1000, 200])
    table = pd.DataFrame({"kind": np.where(clusters == 2, "a", "b"), "x": RNG.random(10_200)})
    html = report(tmp_path, Findings(table="t", clusters=FINDINGS.clusters), table, clusters)
    assert cells(html, "traits-7")[0][1] == "100% of its rows, against 17% elsewhere"
    assert "estimates from 1,282 rows" in html


def test_a_row_with_a_filled_in_number_is_not_typical(tmp_path):
    table = pd.DataFrame({"x": [None, 1.5, 2.5, 8.5, 9.5], "y": [5.5, 1.5, 9.5, 2.5, 8.5]})
    html = report(tmp_path, Findings(table="t", clusters=[Cluster(id=0)]), table, np.zeros(5, int))
    assert [row[0] != "1" for row in cells(html, "typical-0")[1:]] == [True] * 3


def test_one_cluster_of_one_column_has_a_report(tmp_path):
    findings = Findings(table="t", clusters=[Cluster(id=3)], basis="no structure")
    html = report(tmp_path, findings, SHOP[["age"]], np.full(507, 3))
    assert "<b>one group</b>" in html
    assert cells(html, "compared")[1] == ["age", f"{SHOP['age'].median():g}"]


def test_a_column_is_written_as_years_or_as_amounts_throughout(tmp_path):
    clusters, step = np.repeat([7, 2], 101), np.tile(np.arange(-50, 51), 2)
    table = pd.DataFrame(
        {
            "spend": np.where(clusters == 7, 7108, 1990) + step,
            "born": np.where(clusters == 7, 1898, 1990) + step // 10,
            "fees": (np.where(clusters == 7, 40.12345, 0.01234) * (1 + step / 99)).round(5),
            "rate": np.where(clusters == 7, 0.0121, 0.0124) + step * 1e-6,
        }
    )
    findings = Findings(table="t", clusters=[Cluster(id=2), Cluster(id=7)])
    html = report(tmp_path, findings, table, clusters)
    assert {name: values for name, *values in cells(html, "compared")[1:]} == {
        "spend": ["1,990", "7,108"],
        "born": ["1990", "1898"],
        "fees": ["0.01", "40.12"],
        "rate": ["0.0124", "0.0121"],
    }
    assert "typically 7,108, against 1,990 elsewhere" in [row[1] for row in cells(html, "traits-7")]
    header, *rows = cells(html, "typical-7")
    assert all(len(row[header.index("fees")]) <= len("40.12") for row in rows)
