"""A reader sees a whole old result or a whole new one, whatever becomes of the writers."""

import hashlib
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from dendroflow.errors import InputError
from dendroflow.home import reporting_url
from dendroflow.pipelines.table.publish import publish
from dendroflow.publishing import current, registry
from dendroflow.publishing.results import Result, table_folder
from dendroflow.reporting.table import report, transaction
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import tidy_runs_beside
from tests.pipelines.table.support import (
    age,
    day,
    groups,
    ids_by_group,
    planned,
    until_publishing,
    whole,
)
from tests.support import ROOT

WITH_D = {"a": 120, "b": 90, "c": 60, "d": 50}
WITH_E = {"a": 120, "b": 90, "c": 60, "e": 50}


def published_folders(table):
    """The latest date first."""
    history = registry.load(table)
    return [history.result(each).uri() for each in reversed(history.standing)]


def publisher(*arguments):
    command = [sys.executable, "-m", "tests.pipelines.table.publisher", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=ROOT, **pipes)


@pytest.mark.usefixtures("database")
def test_sigkill_at_every_step_of_publishing(night, tmp_path):
    night(groups(), 0)
    until_publishing(planned(tmp_path, groups(**WITH_D), 1), "run")
    seen = []
    with publisher("kill", "run") as process:
        for line in process.stdout:
            seen.append((line.strip(), whole(current("t"))))
            print(file=process.stdin, flush=True)
    days = [each for _, each in seen]
    assert days == sorted(days)
    assert seen.count(("killed", day(0))) >= 8
    assert ("killed", day(1)) in seen
    assert seen[-1] == ("finished", day(1))
    assert len(published_folders("t")) == 2
    assert ids_by_group(current("t"))["d"] == 3


@pytest.mark.usefixtures("database")
def test_two_runs_at_once_never_give_one_id_two_meanings(night, tmp_path):
    night(groups(), 0)
    until_publishing(planned(tmp_path, groups(**WITH_D), 1), "first")
    until_publishing(planned(tmp_path, groups(**WITH_E), 2), "second")
    with publisher("race", "first") as first, publisher("race", "second") as second:
        # Both have written a whole folder with the new ID 3, and now commit at once.
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        first.stdin.close(), second.stdin.close()
        while first.poll() is None or second.poll() is None:
            whole(current("t"))
            time.sleep(0.1)
    assert first.returncode == second.returncode == 0
    later, earlier, _ = map(Result, published_folders("t"))
    assert (whole(current("t")), whole(later), whole(earlier)) == (day(2), day(2), day(1))
    assert {ids_by_group(earlier)["d"], ids_by_group(later)["e"]} == {3, 4}
    assert len(table_folder("t").names()) == 3


def test_a_rerun_is_idempotent(night):
    night(groups(), 0)
    first = night(groups(**WITH_D), 1)
    assert night(groups(**WITH_D), 1).uri() == first.uri()
    mended = night(groups(**WITH_D | {"d": 55}), 1)
    assert current("t").uri() == mended.uri() != first.uri()
    assert ids_by_group(mended) == ids_by_group(first)
    assert mended.manifest.changes.since == day(0)


def test_a_rerun_restores_a_cluster_that_bad_input_lost(night):
    night(groups(), 0)
    night(groups(a=120, b=90), 1)
    assert ids_by_group(night(groups(), 1))["c"] == 2


@pytest.mark.usefixtures("database")
def test_a_backfill_shares_the_ids_and_never_becomes_current(night):
    night(groups(), 1)
    latest = night(groups(**WITH_D), 3)
    assert ids_by_group(night(groups(**WITH_D | {"e": 70}), 2)) == ids_by_group(latest) | {"e": 4}
    assert ids_by_group(night(groups(a=50, b=90, c=120), 0)) == {"a": 0, "b": 1, "c": 2}
    assert current("t").uri() == latest.uri()


def test_a_result_records_where_it_came_from(night, tmp_path):
    manifest = night(groups(), 0, seed=5).manifest
    assert manifest.fingerprint == hashlib.sha256((tmp_path / "t-0.csv").read_bytes()).hexdigest()
    assert (manifest.seed, manifest.config["k"]) == (5, "2..8")
    assert {"dendroflow", "python", "spark", "numpy"} <= manifest.versions.keys()
    with transaction() as connection:
        rows = connection.execute(report.select().filter_by(task_id="publish", dataset="t")).all()
    figures = {(row.measure, row.k): row.value for row in rows}
    assert (figures["k", 0], figures["cluster_size", 2], figures["night", 0]) == (3, 60, 20250101)


def test_old_working_files_go_and_results_stay(night, tmp_path):
    for number, run_id in enumerate(["old", "recent"]):
        until_publishing(planned(tmp_path, groups(), number), run_id)
        publish("dag", run_id)
    old, recent = RunFolder.of("dag", "old"), RunFolder.of("dag", "recent")
    torn, unknown = Result.draft("t", day(0)), Result.draft("t", day(0))
    torn.write_text("labels.csv", "")
    unknown.write_text("result.json", "{}")
    age(old, 8), age(recent, 6), age(table_folder("t"), 400)
    tidy_runs_beside(RunFolder.of("dag", "tonight"), 7)
    assert old.names() == ["report.html", "results"]
    assert "rows" in recent.names()
    night(groups(), 2)
    assert [whole(Result(each)) for each in published_folders("t")] == [day(2), day(1), day(0)]
    assert unknown.exists("") and not torn.exists("")
    night(groups(), 3, keep_results=2)
    assert [whole(Result(each)) for each in published_folders("t")] == [day(3), day(2)]
    assert len(table_folder("t").names()) == 3


@pytest.mark.usefixtures("database")
def test_a_database_of_the_first_version_upgrades_whole(night, dendroflow_home):
    dendroflow_home.mkdir(exist_ok=True)
    moment = datetime(2025, 1, 1, tzinfo=UTC)
    row = dict.fromkeys(["dag_id", "run_id", "task_id", "algorithm", "dataset", "index_name"], "x")
    row |= {"measure": "hits", "attempt": 0, "k": 3, "value": 17, "size": 20, "state": "success"}
    with sa.create_engine(reporting_url(), poolclass=sa.NullPool).begin() as connection:
        migrations = Config(attributes={"connection": connection})
        migrations.set_main_option("script_location", "dendroflow.reporting:migrations")
        command.upgrade(migrations, "1")
        connection.execute(report.insert(), row | {"run_started_at": moment, "measured_at": moment})
        before = connection.execute(report.select()).all()
        assert not sa.inspect(connection).has_table("dendroflow_current")
    night(groups(), 0)
    with transaction() as connection:
        assert connection.execute(report.select().filter_by(dag_id="x")).all() == before
    assert whole(current("t")) == day(0)


def test_a_lost_result_stops_the_table_until_that_is_accepted(night):
    night(groups(), 0).remove("")
    with pytest.raises(InputError, match="is gone"):
        night(groups(), 1)
    assert ids_by_group(night(groups(), 1, accept=True)) == {"a": 3, "b": 4, "c": 5}
