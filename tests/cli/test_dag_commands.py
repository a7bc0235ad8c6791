"""The commands that run a DAG, from their options through their jobs to --out."""

import runpy
import sys
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dendroflow.cli import dag_run, main
from dendroflow.orchestration.embedded import EmbeddedRun
from dendroflow.reporting.summary import latest_runs
from tests.orchestration.conftest import dags  # noqa: F401
from tests.orchestration.support import context_with

WORDS = [["apple", "pear", "plum", "cherry", "lemon"], ["train", "ferry", "tram", "plane", "lorry"]]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


@pytest.fixture
def in_process(dags, spark, monkeypatch):  # noqa: F811
    """The DAG's own tasks and job files run here, on the session's Spark."""
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    def submit(task, context):
        monkeypatch.setattr(sys, "argv", [task.application, *task.application_args])
        runpy.run_path(task.application, run_name="__main__")

    def run_tasks(run):
        context = context_with(run._config.model_dump(mode="json")) | {"run_id": run.run_id}
        context["ti"].dag_id = run.dag_id
        for task in dags[run.dag_id].topological_sort():
            task.execute(context)
        run.succeeded = True
        return []

    monkeypatch.setenv("DENDROFLOW_DATA", "*")
    monkeypatch.setattr(EmbeddedRun, "_run", run_tasks)
    monkeypatch.setattr(SparkSubmitOperator, "execute", submit)
    monkeypatch.setattr("dendroflow.spark.jvm.session.start_session", nullcontext)
    monkeypatch.setattr("dendroflow.parent_watchdog.exit_with", lambda ancestor: None)


@pytest.mark.slow
def test_graph_under_airflow_finds_two_cliques(command):
    cliques = [pair for nodes in ("abcdef", "uvwx") for pair in combinations(nodes, 2)]
    edges = pd.DataFrame([*cliques, ("a", "u")], columns=["source", "target"])
    edges.to_csv("edges.csv", index=False)
    Path("graph.yaml").write_text("iterations: 6")
    code, said = command("graph --edges edges.csv --k 2 --config graph.yaml --out found")
    assert code == 0, said
    assert "2 clusters, of sizes 6, 4" in said
    assert said.endswith(f"Report: {Path.cwd()}/found/report.html\n")
    nodes = pd.read_parquet("found/labels.parquet").groupby("cluster").id.agg(sorted)
    assert sorted(map("".join, nodes)) == ["abcdef", "uvwx"]
    assert "Modularity at each k" in Path("found/report.html").read_text()
    (rows,) = latest_runs(1)
    tasks = {row.task_id: row.state for row in rows if row.measure == "task_seconds"}
    assert tasks == dict.fromkeys(["power_iteration", "report", "collect"], "success")


def test_topics_takes_its_options_over_its_file(command, in_process):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS[row % 2], 20)) for row in range(40)]
    table = pd.DataFrame({"key": [f"d{row}" for row in range(40)], "body": texts})
    table.assign(longer="unused words " * 50).to_csv("t.csv", index=False)
    Path("lda.yaml").write_text("ks: [5]\niterations: 2\nstop_words: [lemon]")
    code, said = command("topics t.csv --column body --id key --k 2..3 --config lda.yaml")
    assert code == 0
    best = [line.split()[3:7] for line in said.splitlines() if " 20 documents " in line]
    assert all(any({*top} <= {*words} for top in best) for words in WORDS)
    assert "lemon" not in said
    documents = pd.read_parquet("out/documents.parquet").set_index("id").topic[table.key]
    assert documents.tolist() in ([0, 1] * 20, [1, 0] * 20)
    assert pd.read_parquet("out/topics.parquet").topic.nunique() == 2
    assert "<svg" in Path("out/report.html").read_text()


def test_stream_counts_each_file_once_and_prints_the_centres(command, in_process):
    Path("in").mkdir()
    for day, shift in enumerate([0, 2]):
        rows = {"x": np.repeat([10, 70], 20) + np.tile([-1, 1], 20) + shift, "y": range(40)}
        pd.DataFrame(rows).to_csv(f"in/{day}.csv", index=False)
    line = "stream in --k 2 --decay 0 --name shop --ignore y"
    code, said = command(line)
    assert code == 0
    assert "New files: 2." in said and "streams/shop" in said
    header, _, *centres = said.partition("streams/shop\n")[2].partition("\n\n")[0].splitlines()
    assert header.split() == ["cluster", "x"]
    assert sorted(float(each.split()[1]) for each in centres) == [12, 72]
    assert "farthest move of a centre" in Path("out/report.html").read_text()
    assert "New files: 0." in command(line)[1]


def test_study_prints_its_hits(command, in_process):
    code, said = command("study --true-ks 3 --dimensions 8 --k 3..4 --points-per-cluster 10")
    assert code == 0
    assert ["ahc", "silhouette", "1/1", "1/1"] in map(str.split, said.splitlines())
    assert "ahc,silhouette,3,1,1" in Path("out/hits.csv").read_text()


def test_compare_prints_the_cohesion_and_copies_the_labels(command, in_process):
    code, said = command("compare --rows 100 --k 2 --algorithms kmeans --results-only --labels")
    assert code == 0
    (cohesion,) = pd.read_csv("out/comparison.csv").cohesion
    assert f"{cohesion:.4g} (" in said.partition("Cohesion (seconds)")[2]
    (part,) = Path("out/labels").glob("*/kmeans/*.parquet")
    assert len(pd.read_parquet(part)) == 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("graph --edges absent.csv", "absent.csv does not exist"),
        ("graph --table . --neighbours 1", "neighbours: "),
        ("topics . --k 1", "ks: "),
        ("stream . --decay 2", "decay: "),
        ("stream . --out .", "would be taken for the input"),
    ],
)
def test_a_mistake_is_named_before_airflow_starts(command, monkeypatch, line, message):
    monkeypatch.setattr(dag_run, "EmbeddedRun", None)
    code, said = command(line)
    assert code == 2 and said.startswith("dendroflow: ") and message in said
