"""Only a run's folder is ever emptied."""

import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines import harness
from dendroflow.preparation import table_input
from dendroflow.preparation.settings import TableInput
from dendroflow.storage.records import Attempt, StageResult
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.tidy import tidy_runs_beside

THEIRS = ["thesis.txt", "results/prepare.json", "attempts/first.txt", "refusals/prepare.txt"]
COMMAND = """
from dendroflow.storage.commands import command_lock
from dendroflow.storage.runs import RunFolder

with command_lock(run := RunFolder.of("study", "run")):
    run.begin("prepare")
    run.write_text("rows/part.parquet", "secret")
    input("at work\\n")
"""


def files(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())


def fill(folder, names):
    for name in names:
        RunFolder(folder).write_text(name, "{}")
    for file in folder.rglob("*"):
        os.utime(file, (0, 0))
    return folder


def test_a_job_leaves_someone_elses_folder_as_it_is(spark, tmp_path, monkeypatch):
    mine = fill(tmp_path / "mine", THEIRS)
    config = TableInput(source="absent.csv")
    with pytest.raises(InputError, match="not a run's folder"):
        harness.run_stage("prepare", table_input.run, config, RunFolder(mine))
    with pytest.raises(InputError, match="not a run's folder"):
        table_input.run(config, RunFolder(mine))
    monkeypatch.setattr("dendroflow.parent_watchdog.exit_with", lambda pid: None)
    monkeypatch.setattr(sys, "argv", ["job", f"--folder={mine}", "--config={}"])
    with pytest.raises(SystemExit, match="not a run's folder"):
        harness.main("prepare", table_input.run, TableInput)
    assert files(mine) == sorted(THEIRS)
    assert {(mine / name).read_text() for name in THEIRS} == {"{}"}


def test_a_source_inside_the_runs_folder_is_not_deleted(tmp_path):
    (folder := RunFolder(tmp_path)).start_over()
    folder.write_text("t.csv", "x\n1\n")
    with pytest.raises(InputError, match="lies in the run's folder"):
        harness.run_stage(
            "prepare", table_input.run, TableInput(source=f"{tmp_path}/*.csv"), folder
        )
    assert folder.exists("t.csv")


def test_runs_of_0_2_are_used_and_tidied_but_no_folder_beside_them(tmp_path):
    ids = {"dag_id": "d", "run_id": "r", "task_id": "t", "number": 1}
    RunFolder(tmp_path / "tried").note(Attempt(**ids, state="failed", started_at=datetime.now(UTC)))
    RunFolder(tmp_path / "done").commit(StageResult(stage="s", seconds=1, config={}, versions={}))
    runs = ["tried", "done", "manual__2026-12-01T03-00-00-123456-00-00-0123abcd"]
    for name in runs:
        fill(tmp_path / name, ["rows/part.parquet"])
    mine = fill(tmp_path / "mine", THEIRS)
    tidy_runs_beside(RunFolder(tmp_path / "own"), days=7)
    assert files(mine) == sorted(THEIRS)
    for name in runs:
        assert not (tmp_path / name / "rows").exists()
        RunFolder(fill(tmp_path / name, ["rows/part.parquet"])).start_over()
        assert not (tmp_path / name / "rows").exists()


def test_the_next_run_removes_a_killed_commands_rows_but_not_a_live_ones():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    run, nightly = RunFolder.of("study", "run"), RunFolder.of("table_shop", "run")
    with subprocess.Popen([sys.executable, "-c", COMMAND], **pipes) as command:
        assert command.stdout.readline() == b"at work\n"
        tidy_runs_beside(nightly, days=7)
        assert run.exists("rows")
        command.kill()
    tidy_runs_beside(nightly, days=7)
    assert not run.exists("rows")
