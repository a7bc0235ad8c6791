"""A name stays with its group of rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import current
from dendroflow.publishing.cluster_ids import Overlap, events
from tests.pipelines.table.support import day, groups, names, run

FIVE = {"a": 120, "b": 100, "c": 80, "d": 60, "e": 40}


@pytest.fixture
def cluster(tmp_path, monkeypatch, blank_reports, one_level):
    """Runs the command on data.csv, and gives each row's name."""
    monkeypatch.chdir(tmp_path)

    def named_rows(*options, **settings):
        Path("settings.yaml").write_text(json.dumps(settings))
        assert main(["cluster", "data.csv", "--config", "settings.yaml", *options]) == 0
        return pd.read_csv("out/labels.csv", keep_default_na=False)["name"]

    return named_rows


@pytest.mark.parametrize("options", [[], ["--name", "t"]], ids=["unnamed", "named"])
@pytest.mark.parametrize("has_ids", [True, False])
def test_names_follow_their_groups_to_another_k_and_back(cluster, options, has_ids):
    table = groups(**FIVE)
    table.drop(columns=[] if has_ids else "id").to_csv("data.csv", index=False)
    cluster("--k", "3", *options)
    coarse = pd.read_parquet("out/labels.parquet")["cluster"].astype(str)
    fine = cluster("--k", "5", *options, names={each: str(each) for each in range(3)})
    assert set(fine) == {"0", "1", "2", ""}
    assert fine[fine != ""].equals(coarse[fine != ""])
    fine = cluster("--k", "5", *options, names={3: "Three", 4: "Four"})
    cluster("--k", "2", *options)
    cluster("--use", "x", *options)
    assert cluster("--k", "5", *options).equals(fine)


def test_a_name_does_not_pass_to_unrelated_clusters_of_other_columns(cluster):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(12 * rng.integers(2, size=(300, 2)) + rng.normal(size=(300, 2)))
    table.set_axis(["x", "y"], axis=1).to_csv("data.csv", index=False)
    first = cluster("--use", "x", names={0: "Left", 1: "Right"})
    assert set(cluster("--use", "y")) == {""}
    assert cluster("--use", "x").equals(first)


def test_a_name_for_no_cluster_is_refused(night):
    first = night(groups(), 0)
    with pytest.raises(InputError, match=r"there is no cluster 7\. The clusters are 0, 1, 2"):
        night(groups(a=121, b=90, c=60), 1, names={7: "Nobody"})
    assert current("t").uri() == first.uri()
    ended = night(groups(a=120, b=90), 1, names={2: "Late"})
    assert "clusters that have ended: 'Late' (2)" in ended.manifest.notes[-1]


@pytest.mark.usefixtures("one_level")
def test_renaming_needs_no_run_and_changes_no_folder(tmp_path, capsys):
    first = run(tmp_path, groups(), 0, names={0: "Old (1)", 1: "Kept"})
    assert main(["rename", "t", "0", "=<b>New</b> \\1"]) == 0
    renamed = current("t")
    assert names(renamed) == {0: "=<b>New</b> \\1", 1: "Kept", 2: ""}
    assert renamed.labels().equals(first.labels())
    assert pd.read_csv(renamed.path("labels.csv"))["name"][0] == "'=<b>New</b> \\1"
    page = first.read_text("report.html").replace("Old (1)", "=&lt;b&gt;New&lt;/b&gt; \\1")
    assert renamed.read_text("report.html") == page != first.read_text("report.html")
    assert first.damage() is renamed.damage() is None
    assert main(["report"]) == 0
    assert "New</b>" in capsys.readouterr().out.partition("Current")[2]
    assert main(["rename", "t", "9", "Nobody"]) == 2
    assert "t has no cluster 9. Its clusters are 0, 1, 2" in capsys.readouterr().err


def test_a_rename_outlasts_unchanged_settings_and_a_withdrawal(night):
    for number in 0, 1:
        night(groups(a=120 + number, b=90), number, names={0: "Configured"})
    rename("t", 0, "Renamed")
    assert names(night(groups(a=122, b=90), 2, names={0: "Configured"}))[0] == "Renamed"
    withdraw("t", day(2)), withdraw("t", day(1))
    assert (current("t").manifest.day, names(current("t"))[0]) == (day(0), "Renamed")
    assert names(night(groups(a=123, b=90), 3, names={0: "Edited"}))[0] == "Edited"


def test_an_unnamed_table_goes_by_its_files_name(cluster):
    groups().to_csv("data.csv", index=False)
    first = cluster(names={0: "Many"})
    cluster("--k", "2")
    assert main(["withdraw", "data", str(pd.Timestamp.now("UTC").date())]) == 0
    assert main(["rename", "data", "2", "Few"]) == 0
    assert cluster().tolist() == [*first[:210], *["Few"] * 60]


def test_dated_files_of_one_source_share_a_history(night, tmp_path):
    def planned(number, k):
        config = TableConfig.parse({"source": f"{tmp_path}/s.{{date}}.csv", "k": k})
        return plan_night(config, None, day(number), Switches())

    groups().to_csv(tmp_path / f"s.{day(0)}.csv", index=False)
    first = run_night(planned(0, 3)).result
    assert planned(1, 2).baseline == first.uri()


def test_no_cluster_is_in_two_events():
    rows = np.array([[35, 65, 0, 0], [0, 30, 0, 0], [0, 0, 50, 20]], float)
    overlap = Overlap([0, 1, 2], rows, rows.sum(axis=1), rows.sum(axis=0).astype(int))
    assert [(each.kind, each.before, each.after) for each in events(overlap, [3, 0, 2, 4])] == [
        ("regrouping", [0, 1], [0, 3]),
        ("split", [2], [2, 4]),
    ]


def test_clusters_are_not_said_to_be_carried_on_beside_an_event(night):
    night(groups(), 0)
    ended = night(groups(a=120, b=90, d=70), 1).manifest
    assert ended.changes.events
    assert not any("carried on" in note for note in ended.notes)
