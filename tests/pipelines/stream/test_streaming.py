import json
import os
import shutil
import subprocess
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pyspark.mllib.clustering import StreamingKMeansModel
from scipy.spatial.distance import cdist

from dendroflow.errors import InputError
from dendroflow.home import shipped
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.fit_report import render
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.stream import streaming_kmeans
from dendroflow.pipelines.stream.settings import StreamConfig
from dendroflow.pipelines.stream.state import StreamFolder
from dendroflow.pipelines.stream.update import updated
from dendroflow.spark.settings import spark_settings
from dendroflow.storage.runs import RunFolder
from tests.support import kill_tree, wait_for

START = np.array([[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]])


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in [box]").mkdir()
    return tmp_path / "in [box]"


def arrive(inbox, days, name="day {}.csv"):
    """A file a day, whose clusters move by 1 along both axes. They arrive a month apart."""
    for day in days:
        rows = np.repeat(START + day, 50, axis=0) + np.random.default_rng(day).normal(
            0, 0.3, (150, 2)
        )
        path = inbox / name.format(day)
        pd.DataFrame(rows, columns=["x", "y"]).rename_axis("id").to_csv(path)
        os.utime(path, (0, 1.7e9 + day * 2.6e6))


@pytest.fixture
def take(spark, tmp_path, inbox):
    def run(**settings):
        folder = RunFolder(tmp_path / "runs" / os.urandom(4).hex())
        config = StreamConfig(**{"folder": str(inbox), "k": 3, "name": "s"} | settings)
        details = (
            run_stage("streaming_kmeans", streaming_kmeans.run, config, folder).fits[0].details
        )
        return details | {"page": render(folder, "run")}

    return run


@pytest.mark.parametrize(("decay", "unit"), [(0.7, "batches"), (0.9, "points"), (0.0, "batches")])
def test_the_update_is_that_of_mllibs_model(spark, decay, unit):
    random = np.random.default_rng(0)
    # No row comes near the last centre, so it dies and takes over half of another.
    centres, weights = np.vstack([START, [[99.0, 99.0]]]), np.array([5.0, 1.0, 2.0, 1e-6])
    for batch in range(3):
        rows = START[random.integers(3, size=60)] + random.normal(batch, 1, (60, 2))
        theirs = StreamingKMeansModel(centres, weights.tolist())
        labels = cdist(rows, centres).argmin(axis=1)
        theirs.update(spark.sparkContext.parallelize(rows.tolist(), 1), decay, unit)
        discount = decay ** (len(rows) if unit == "points" else 1)
        centres, weights = updated(centres, weights, rows, labels, discount)
        np.testing.assert_allclose(centres, theirs.centers, rtol=1e-12, atol=1e-12)
        np.testing.assert_allclose(weights, theirs.clusterWeights, rtol=1e-12)
        centres += random.normal(0, 0.01, centres.shape)  # Rounding would part the rows of a pair.
    assert np.abs(centres).max() < 50


def test_centres_follow_the_drift_and_each_file_counts_once(take, inbox):
    assert take(decay=0.2)["files"] == 0
    arrive(inbox, range(1, 12))
    assert take(decay=0.2)["files"] == 11
    arrive(inbox, range(12, 30), "2025-01-01T10:{}.csv")
    (inbox / "half.csv.part").write_text("x,y\n1,")
    found = take(decay=0.2)
    assert (found["files"], found["columns"]) == (18, ["x", "y"])
    assert cdist(START + 29, found["centres"]).min(axis=1).max() < 0.5
    assert "18 new files" in found["page"]

    shutil.rmtree(StreamFolder("s").path("checkpoint"))
    again = take(decay=0.2)
    assert (again["files"], again["centres"]) == (0, found["centres"])
    arrive(inbox, [0])
    assert take(decay=0.2)["files"] == 1
    with pytest.raises(InputError, match="began with k = 3"):
        take(k=4)


def test_a_bad_file_holds_the_stream_until_it_is_mended_or_removed(take, inbox):
    arrive(inbox, range(4))
    for day, text in {1: "id,x\n1,2\n", 2: "id,x,y\n1,2,oops\n"}.items():
        (inbox / f"day {day}.csv").write_text(text)
        os.utime(inbox / f"day {day}.csv", (0, 1.7e9 + day))
    with pytest.raises(InputError, match=r"day 1.csv: .* no column 'y'"):
        take()
    (inbox / "day 1.csv").write_text("id;y;x\n007;0,5;1,5\n008;;2,5\n")
    (inbox / "day 2.csv").unlink()
    found = take()
    assert sorted(each["file"] for each in found["history"]) == [f"day {d}.csv" for d in (0, 1, 3)]
    (name,) = (each for each in StreamFolder("s").names("labels") if each.startswith("day-1"))
    labels = pd.read_parquet(StreamFolder("s").path(f"labels/{name}"))
    assert labels["id"].tolist() == ["007", "008"]
    assert labels["cluster"].isna().tolist() == labels["reason"].notna().tolist() == [False, True]


def test_the_stream_takes_what_any_source_folder_would_give(take, inbox, tmp_path):
    for folder in tmp_path / "far", inbox / "out":
        folder.mkdir()
        arrive(folder, [1])
    (inbox / "out/.dendroflow-files").write_text(
        json.dumps([each.name for each in (inbox / "out").iterdir()])
    )
    (inbox / "linked").symlink_to(tmp_path / "far")
    (inbox / "part-00000.csv").touch()
    arrive(inbox, [0], "day {}.csv.zip")
    (inbox / "more.orc").touch()
    with pytest.raises(InputError, match=r"more\.orc"):
        take()
    (inbox / "more.orc").unlink()
    assert [each["file"] for each in take()["history"]] == ["day 0.csv.zip", "linked/day 1.csv"]


@pytest.mark.slow
def test_a_sigkill_mid_batch_leaves_the_centres_of_an_unbroken_run(take, inbox, tmp_path):
    arrive(inbox, range(32))
    config, state = StreamConfig(folder=str(inbox), k=3, name="s"), StreamFolder("s")
    command = ["spark-submit", "--master=local[2]"]
    command += [f"--conf={key}={value}" for key, value in spark_settings("local").items()]
    command += [shipped("jobs/streaming_kmeans.py"), f"--folder={tmp_path / 'killed'}"]
    job = subprocess.Popen([*command, f"--config={config.model_dump_json()}"], env=environment())
    try:
        wait_for(lambda: len(state.names("updates")) >= 3, 240, "the first files")
    finally:
        kill_tree(job)
    assert len(state.names("updates")) < 32
    assert not state.exists("checkpoint/commits/0")

    resumed, unbroken = take(), take(name="unbroken")
    assert resumed["history"][-1]["number"] == 32
    assert (resumed["centres"], resumed["weights"]) == (unbroken["centres"], unbroken["weights"])


def test_another_folder_cannot_take_a_scheduled_streams_name(dendroflow_home):
    (dendroflow_home / "configs/streams").mkdir(parents=True)
    (dendroflow_home / "configs/streams/clicks.yaml").write_text("folder: inbox")
    assert StreamConfig(folder="inbox", name="clicks").for_day(date.today())
    with pytest.raises(InputError, match=r"is the stream of .*clicks\.yaml"):
        StreamConfig(folder="other", name="clicks").for_day(date.today())
