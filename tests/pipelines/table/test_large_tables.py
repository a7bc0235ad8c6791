"""Nights whose passes run as tasks on a real master with two workers, of which one is killed."""

import io
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

from benchmarks.local_cluster import kill_family, local_cluster
from dendroflow.pipelines.table import publish
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.repair import rename
from dendroflow.publishing import current
from dendroflow.publishing.results import LABELS, DamagedResult, Result, table_folder
from dendroflow.publishing.stored_tables import bytes_of, pieces_of
from dendroflow.storage.runs import RunFolder
from tests.class_archive import cluster_jvm_options
from tests.pipelines.table.large_job import FILE_ROWS, FILES, planned
from tests.pipelines.table.support import groups
from tests.support import ROOT

RARE = [f"r{at}" for at in range(3988, 4000)]


def write_night(folder, number):
    """With rejects, gaps and a rare group. On the second night, some IDs are new."""
    table = groups(a=1800, b=1300, c=888).sample(frac=1, random_state=0, ignore_index=True)
    rare = pd.DataFrame(np.random.default_rng(1).normal((12, 12, 0), 1, (12, 3)), columns=[*"xyz"])
    table = pd.concat([table, rare.assign(id=RARE)], ignore_index=True)
    table["left"] = np.where(table["x"] > 11, "yes", "no")
    table.loc[5::900, list("xyz")] = table.loc[7::300, "z"] = None
    table.loc[: 50 * number - 1, "id"] += "-new"
    (place := folder / f"night-{number}").mkdir()
    for at in range(FILES):
        table[at * FILE_ROWS :][:FILE_ROWS].to_parquet(place / f"{at}.parquet", index=False)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The first night is published, and the second is drafted."""
    folder = tmp_path_factory.mktemp("large")
    for number in 0, 1:
        write_night(folder, number)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DENDROFLOW_HOME", str(folder / "home"))
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "include"), str(ROOT)]))
        patch.setenv("JAVA_TOOL_OPTIONS", cluster_jvm_options())
        with local_cluster(folder) as cluster, (folder / "job.log").open("w") as log:
            command = [sys.executable, "-m", "tests.pipelines.table.large_job", cluster.url, folder]
            job = subprocess.Popen(command, stdout=log, stderr=log)
            try:
                while job.poll() is None and not (folder / "labelling").exists():
                    time.sleep(0.1)
                assert job.poll() is None, (folder / "job.log").read_text()
                task = psutil.Process(int((folder / "labelling").read_text()))
                above = {each.pid for each in task.parents()}
                kill_family(next(each for each in cluster.workers if each.pid in above))
                assert job.wait() == 0, (folder / "job.log").read_text()
            finally:
                kill_family(job)
    shutil.copytree(folder / "home", folder / "kept")
    return folder


@pytest.fixture
def folder(ran, monkeypatch):
    shutil.rmtree(ran / "home")
    shutil.copytree(ran / "kept", ran / "home")
    monkeypatch.setenv("DENDROFLOW_HOME", str(ran / "home"))
    return ran


def test_a_cluster_that_loses_a_worker_gives_the_single_processs_results(folder, monkeypatch):
    assert "Lost executor" in (folder / "job.log").read_text()
    assert "tables" not in RunFolder.of("dag", "run1").names()
    spread = [current("spread")]
    with monkeypatch.context() as patch:
        patch.delattr(publish, "fill")  # The task has only to commit what the job wrote.
        spread.append(publish.publish("dag", "run1").result)
    for number, tasks in enumerate(spread):
        alone = run_night(planned(folder, "alone", number)).result
        tasks.check()
        assert (tasks.manifest.format, alone.manifest.format) == (3, 2)
        assert len(tasks.files_of(LABELS)) > 1
        assert tasks.names() == sorted(tasks.manifest.files) == alone.names()
        for table in "labels", "rejects", "clusters", "profiles", "rules":
            assert getattr(tasks, table)().equals(getattr(alone, table)()), table
        same = {"changes", "content_hash", "fingerprint", "missing", "notes"}
        assert tasks.manifest.model_dump(include=same) == alone.manifest.model_dump(include=same)
        assert tasks.outcomes().equals(alone.outcomes())
    assert [each.rows for each in tasks.manifest.clusters][3:] == [12]
    changes = tasks.manifest.changes
    assert (changes.new_rows, changes.gone_rows, tasks.manifest.rejected_rows) == (49, 49, 5)


def test_every_reader_takes_labels_in_parts(folder, tmp_path):
    labels = (result := current("spread")).labels()
    rows = pd.read_parquet(folder / "night-0").dropna(subset="x")
    assert labels["id"].to_pylist() == rows["id"].tolist()
    assert pq.read_table(result.path(LABELS)).equals(labels)
    assert pq.read_table(io.BytesIO(b"".join(bytes_of(result, LABELS)))).equals(labels)
    assert result.label_of("r3999") == (len(labels) - 1, labels[-1:].to_pylist()[0])
    assert result.explain("r3999").reasons
    assert result.rows(3)["id"].to_pylist() == RARE
    result.save(tmp_path / "out")
    Result(tmp_path / "out").check()
    assert pq.ParquetFile(tmp_path / "out" / LABELS).read().equals(labels)
    rename("spread", 3, "few")
    current("spread").check()
    assert current("spread").labels().equals(labels)


def test_a_draft_that_a_later_change_has_outdated_is_written_again(folder):
    drafts = set(table_folder("spread").names()) - {current("spread").name}
    rename("spread", 3, "few")
    result = publish.publish("dag", "run1").result
    assert result.manifest.clusters[3].name == "few"
    assert len(drafts) == 1
    assert not drafts & set(table_folder("spread").names())


def test_a_part_that_is_changed_or_gone_is_damage(folder):
    result = current("spread")
    first, second = result.files_of(LABELS)[:2]
    result.copy(first, result, second)
    with pytest.raises(DamagedResult, match=f"{second} is not as it was written"):
        list(pieces_of(result)[1].read(["id"]))
    result.remove(second)
    for read in result.labels, result.check_followable:
        with pytest.raises(DamagedResult, match=f"{second} is missing"):
            read()
