"""Withdrawing, rebuilding, pruning, and what is left after damage or a lost database."""

import json
import re
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from benchmarks.page import Everyone
from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.pipelines.table.publish import publish
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.publishing import current, registry
from dendroflow.publishing.results import DamagedResult, Result, table_folder
from dendroflow.reporting import table as tables
from dendroflow.web.app import create_app
from tests.pipelines.table.support import (
    age,
    day,
    groups,
    ids_by_group,
    labels,
    names,
    planned,
    run,
    until_publishing,
)

NAMES = {0: "Many", 1: "Some", 2: "Few"}


def tonight(number):
    return groups(a=120 + number, b=90, c=60)


def broken(number):
    """One group is lost, and over half of the rows hold a default."""
    table = groups(a=120 + number, b=90)
    table.loc[table.sample(frac=0.54, random_state=0).index, list("xyz")] = -40
    return table


def states(table="t"):
    return [(each.day.day, each.state) for each in registry.load(table).entries]


def listing(capsys, *arguments):
    capsys.readouterr()
    assert main(["history", *arguments]) == 0
    return capsys.readouterr().out


@pytest.mark.usefixtures("database")
def test_a_withdrawn_night_leaves_no_trace_once_the_later_ones_are_run_again(night, capsys):
    for name in "t", "clean":
        night(tonight(0), 0, name=name, names=NAMES)
    bad = night(broken(1), 1, accept=True)
    damaged = [night(tonight(number), number, accept=True) for number in (2, 3)]
    assert names(damaged[0]) != NAMES

    assert main(["withdraw", "t", str(day(1))]) == 0
    assert "2025-01-03, 2025-01-04. Run each again" in capsys.readouterr().out
    assert re.findall(r"(?m)^\S+-(\d\d)  +([a-z, ]+?)  +\d", listing(capsys, "t")) == [
        ("01", "published"),
        ("02", "withdrawn"),
        ("03", "outdated"),
        ("04", "current, outdated"),
    ]
    for number in 2, 3:
        rebuilt, clean = (night(tonight(number), number, name=name) for name in ("t", "clean"))
        assert rebuilt.labels().equals(clean.labels())
        assert names(rebuilt) == names(clean) == NAMES
    assert "outdated" not in listing(capsys, "t")
    assert bad.damage() is None
    used = max(each.id for result in (bad, *damaged) for each in result.manifest.clusters)
    assert ids_by_group(night(groups(a=124, b=90, c=60, e=50), 4))["e"] == used + 1


def test_a_corrected_night_marks_the_later_ones_and_a_rerun_rebuilds_them(night):
    night(tonight(0), 0, names=NAMES)
    night(groups(a=121, b=90), 1)
    assert ids_by_group(night(tonight(2), 2))["c"] == 3
    corrected = night(tonight(1), 1)
    assert states() == [(1, "published"), (2, "replaced"), (3, "outdated"), (2, "published")]
    rebuilt = night(tonight(2), 2)
    assert (ids_by_group(rebuilt)["c"], names(rebuilt)) == (2, NAMES)
    assert rebuilt.manifest.built_on == corrected.name
    assert current("t").uri() == rebuilt.uri() == night(tonight(2), 2).uri()


def test_a_night_on_an_outdated_one_is_outdated_unless_it_is_chosen_afresh(night):
    for number in range(3):
        night(tonight(number), number)
    withdraw("t", day(1))
    night(tonight(3), 3)
    night(tonight(4), 4, afresh=True)
    assert [state for _, state in states()[2:]] == ["outdated", "outdated", "published"]


def test_withdrawing_moves_current_back_and_at_last_leaves_none(night, capsys):
    first = night(tonight(0), 0, names=NAMES)
    night(groups(a=120, b=90, c=60, d=50), 1)
    withdraw("t", day(1))
    assert current("t").uri() == first.uri()
    page = TestClient(create_app(Everyone)).get("/").text
    assert re.search(r"3 clusters</a>\s*<span[^>]*>on <time>2025-01-01", page)
    withdraw("t", day(0))
    with pytest.raises(InputError, match="has no published result"):
        current("t")
    assert main(["withdraw", "t", str(day(5))]) == 2
    assert "t has no result for 2025-01-06" in capsys.readouterr().err
    again = night(groups(a=60, b=90, c=120, e=50), 2)
    assert ids_by_group(again) == {"a": 0, "b": 1, "c": 2, "e": 4}
    assert names(again) == NAMES | {4: ""}


def test_a_run_is_not_published_on_a_result_that_was_withdrawn_meanwhile(night, tmp_path):
    night(tonight(0), 0), night(tonight(1), 1)
    until_publishing(planned(tmp_path, tonight(2), 2), "run")
    withdraw("t", day(1))
    with pytest.raises(InputError, match="2025-01-02, which has since been withdrawn"):
        publish("dag", "run")
    assert current("t").manifest.day == day(0)


def test_a_future_date_is_refused(tmp_path, capsys):
    groups().to_csv(tmp_path / "t.csv", index=False)
    date = str(datetime.now(UTC).date() + timedelta(2))
    assert main(["cluster", str(tmp_path / "t.csv"), "--name", "t", "--date", date]) == 2
    assert f"{date} lies in the future" in capsys.readouterr().err


def test_keep_results_counts_dates(night):
    night(tonight(0), 0)
    yesterday = night(tonight(1), 1)
    for rows in broken(2), tonight(2):
        night(rows, 2, keep_results=2, accept=True)
    assert states() == [(2, "published"), (3, "replaced"), (3, "published")]
    assert yesterday.damage() is None


def test_pruning_keeps_the_result_that_a_rebuild_starts_from(night):
    for number in range(3):
        night(tonight(number), number)
    withdraw("t", day(1))
    night(tonight(3), 3, keep_results=2)
    assert night(tonight(2), 2).manifest.changes.since == day(0)


def test_a_whole_folder_that_was_never_published_is_removed(night):
    first = night(tonight(0), 0)
    orphan = Result.draft("t", day(1))
    shutil.copytree(first.path(), orphan.path())
    age(table_folder("t"), 2)
    night(tonight(1), 1)
    assert first.exists("") and not orphan.exists("")


@pytest.mark.parametrize("lost", [["database"], ["file"], ["database", "file"], ["moved"]], ids=str)
def test_the_history_outlives_its_records(night, dendroflow_home, monkeypatch, lost):
    night(tonight(0), 0, names={0: "Many"})
    night(groups(a=120, b=90, c=60, d=50), 1)
    night(groups(a=60, b=90, c=120), 2)
    rename("t", 2, "Few")
    if len(lost) == 1:  # Only these two records know of a withdrawal.
        withdraw("t", day(1))
    before = states()
    if "moved" in lost:
        shutil.move(dendroflow_home / "results", dendroflow_home / "elsewhere")
        monkeypatch.setenv("DENDROFLOW_RESULTS", str(dendroflow_home / "elsewhere"))
    if "file" in lost:
        table_folder("t").write_text(registry.HISTORY, '{"table": ')
    if "database" in lost:
        (dendroflow_home / "reporting.db").unlink()
    assert states() == before
    following = night(groups(a=60, b=90, c=120, e=50), 3)
    assert ids_by_group(following) == {"a": 0, "b": 1, "c": 2, "e": 4}
    assert names(following) == {0: "Many", 1: "", 2: "Few", 4: ""}


def test_an_old_backup_of_the_database_is_brought_up_to_date(night, dendroflow_home, tmp_path):
    night(tonight(0), 0)
    shutil.copy(dendroflow_home / "reporting.db", tmp_path / "backup")
    night(groups(a=120, b=90, c=60, d=50), 1)
    shutil.copy(tmp_path / "backup", dendroflow_home / "reporting.db")
    assert ids_by_group(night(groups(a=120, b=90, c=60, e=50), 2))["e"] == 4


def test_a_reader_creates_migrates_and_locks_nothing(night, dendroflow_home):
    result, file = night(tonight(0), 0), dendroflow_home / "reporting.db"
    with sqlite3.connect(file) as database:
        database.execute("UPDATE dendroflow_schema_version SET version_num = '2'")
        database.commit()
        database.execute("BEGIN IMMEDIATE")
        assert current("t").uri() == result.uri()
        assert database.execute("SELECT * FROM dendroflow_schema_version").fetchall() == [("2",)]
    file.unlink()
    assert current("t").uri() == result.uri()
    assert not file.exists()


@pytest.mark.usefixtures("database")
def test_a_writer_that_hangs_stops_no_reader_and_other_writers_give_up(night, monkeypatch):
    result = night(tonight(0), 0)
    monkeypatch.setattr(tables, "_WAIT_SECONDS", 1)
    with tables.transaction():
        assert current("t").uri() == result.uri()
        assert main(["report"]) == 0
        with pytest.raises(sa.exc.OperationalError, match="lock"):
            registry.load("t")


def spoil(result, file, how):
    path = Path(result.path(file))
    content = path.read_bytes()
    if how == "removed":
        path.unlink()
    elif how == "cut":
        path.write_bytes(content[: len(content) // 2])
    else:
        at = re.search(rb"\d", content[len(content) // 2 :]).start() + len(content) // 2
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


@pytest.mark.parametrize(
    ("file", "how"),
    [
        ("model.npz", "cut"),
        ("model.json", "altered"),
        ("result.json", "cut"),
        ("result.json", "altered"),
        ("labels.parquet", "altered"),
        ("labels.parquet", "removed"),
    ],
)
def test_a_damaged_result_is_named_and_a_rerun_rebuilds_it(night, capsys, file, how):
    table = groups(a=60, b=90, c=120)
    night(tonight(0), 0, names=NAMES)
    spoil(night(table, 1, keep_results=2), file, how)
    with pytest.raises(DamagedResult, match=f"is damaged: {file}.*withdraw t 2025-01-02"):
        night(tonight(2), 2)
    assert re.search(f"current, damaged.*{file}", listing(capsys, "t"), re.DOTALL)
    assert main(["current", "t"]) == 2
    rebuilt = night(table, 1, keep_results=2)
    assert (rebuilt.damage(), names(rebuilt)) == (None, NAMES)
    assert ids_by_group(rebuilt) == {"a": 0, "b": 1, "c": 2}


@pytest.mark.parametrize("file", ["model.npz", "result.json", "labels.parquet"])
def test_the_only_result_lends_its_ids_although_it_is_damaged(night, file):
    spoil(night(tonight(0), 0, names=NAMES), file, "cut")
    following = night(groups(a=60, b=90, c=120), 1, accept=True)
    assert (ids_by_group(following), names(following)) == ({"a": 0, "b": 1, "c": 2}, NAMES)


def test_a_damaged_result_can_be_withdrawn(night):
    first = night(tonight(0), 0)
    spoil(night(tonight(1), 1), "result.json", "cut")
    withdraw("t", day(1))
    assert labels(current("t")).equals(labels(first))


def test_the_last_nights_rows_again_are_called_stale(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(tmp_path, groups(), 0)
    groups().sample(frac=1, random_state=0).to_csv("again.csv.gz", index=False)
    assert main(["cluster", "again.csv.gz", "--name", "t", "--date", str(day(1))]) == 0
    assert "stale: it holds the same rows as on 2025-01-01" in capsys.readouterr().out
    assert "The input is stale" in Path("out/report.html").read_text()
    assert json.loads(Path("out/result.json").read_text())["stale_since"] == "2025-01-01"
    assert main(["report", "--last", "2"]) == 0
    assert capsys.readouterr().out.count("The input of t was stale") == 1
    assert "current, stale" in listing(capsys)
