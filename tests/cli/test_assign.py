"""`outlier`, the gates of `dendroflow assign`, and those of runs without a name."""

import json
import signal
import subprocess
import sys
from shutil import copytree

import numpy as np
import pandas as pd
import pytest

from dendroflow.cli import main
from dendroflow.publishing.results import Result
from tests.pipelines.table.support import groups
from tests.support import ROOT


@pytest.fixture
def command(tmp_path, monkeypatch, blank_reports, capsys):
    monkeypatch.chdir(tmp_path)

    def run(table, arguments):
        table.to_csv("data.csv", index=False)
        return main(arguments.split()), "".join(capsys.readouterr())

    return run


def test_odd_rows_score_near_one_and_others_do_not(night):
    table = groups().assign(kind=["p", "q"] * 135)
    table.loc[0, "x"] = 1e9
    result = night(table, 0)
    scores = result.labels()["outlier"].to_numpy()
    assert result.labels().column_names[-2:] == ["certainty", "outlier"]
    assert scores[0] > 0.99 and scores[1:].max() < 0.5 and scores.min() >= 0
    assert result.model.assign(table)["outlier"].to_pylist() == scores.tolist()
    assert result.read_text("labels.csv").startswith("id,cluster,name\n")
    new = table[1:4].assign(kind=["p", "never seen", "q"], y=["0", "0", "oops"])
    usual, unseen, rejected = result.model.assign(new)["outlier"].to_pylist()
    assert usual < 0.5 and unseen >= 0.9 and rejected is None


def test_a_stored_model_scores_and_gates_a_batch(command, tmp_path):
    result = Result(copytree(ROOT / "tests/pipelines/table/stored/1/nearest", tmp_path / "old"))
    table = groups(3, a=20, b=20, c=20).assign(kind=["p", "q"] * 30)
    assert np.median(result.model.assign(table)["outlier"]) < 0.2
    assert command(table, "assign old data.csv")[0] == 0
    assert command(table[:20], "assign old data.csv")[0] == 0
    assert "'y' has gone constant" in command(table.assign(y=1e9), "assign old data.csv")[1]


def test_a_broken_batch_is_refused_unless_accepted(command, night, tmp_path):
    night(groups(), 0)
    batch = groups(1).assign(id=lambda table: "new-" + table.id)
    for broken, words in [
        (batch.eval("x = x * 100"), "'x' is about"),
        (batch.assign(x=1e9, y=1e9, z=1e9), "'x' has gone constant"),
        (batch.assign(z=np.nan), "missing values in 'z' rose from 0% to 100%"),
    ]:
        code, said = command(broken, "assign t data.csv")
        assert code == 2 and words in said and "--accept" in said
        assert not list(tmp_path.glob("assigned/*"))
    code, said = command(batch.assign(x=1e9), "assign t data.csv --accept")
    assert code == 0 and "Odd rows, with an outlier score from 0.9: 270" in said
    assert pd.read_parquet("assigned/labels.parquet").outlier.min() > 0.99
    code, said = command(batch[:3].assign(x=1e9), "assign t data.csv")
    assert code == 0 and said.endswith(": 3\n")
    assert not list(tmp_path.glob("home/runs/assign_command/*"))


def test_a_sample_or_one_segment_is_a_fair_batch(command, night, shared_data):
    whole = pd.read_csv(shared_data / "business/telco.csv").sample(frac=1, random_state=0)
    night(whole[:2000], 0, k=3, sample=300)
    rest = whole[2000:]
    for batch in rest[:40], rest[rest.tenure <= 1], rest[rest.internet_service == "No"]:
        code, said = command(batch, "assign t data.csv")
        assert code == 0, said
    assert (
        command(rest.eval("monthly_charges = monthly_charges / 100"), "assign t data.csv")[0] == 2
    )


def test_a_killed_assign_leaves_no_rows_past_the_next_command(command, night, dendroflow_home):
    night(groups(), 0)
    groups().to_csv("data.csv", index=False)
    program = (
        "import os, dendroflow.pipelines.table.assign as assign, dendroflow.cli as cli\n"
        "assign.label_rows = lambda *_: os.kill(os.getpid(), 9)\n"
        "cli.main(['assign', 't', 'data.csv'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert list(dendroflow_home.glob("runs/*/*/rows/*"))
    assert command(groups(), "assign t data.csv")[0] == 0
    assert not list(dendroflow_home.glob("runs/*/*/rows/*"))


def test_a_table_without_a_name_or_ids_is_gated_while_it_is_the_same(command, tmp_path):
    def manifest():
        return json.loads((tmp_path / "out/result.json").read_text())

    def table(seed):
        return groups(seed).drop(columns="id")

    command(table(0), "cluster data.csv")
    for seed, options in (0, "--use x"), (1, ""), (2, "--ignore z --k 2"):
        assert command(table(seed), f"cluster data.csv {options}")[0] == 0
        assert manifest()["changes"] is not None
    broken = table(3)
    broken.loc[::4, "x"] = -999
    assert "'x' is -999" in command(broken, "cluster data.csv")[1]
    assert command(table(3) * 100, "cluster data.csv")[0] == 0
    assert manifest()["changes"] is None
    (tmp_path / "names.yaml").write_text("names: {0: Regulars}")
    command(table(3) * 100, "cluster data.csv --config names.yaml")
    assert "The gate rescaled failed" in command(table(4), "cluster data.csv")[1]
