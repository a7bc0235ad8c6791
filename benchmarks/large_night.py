"""Two nights of a large Delta table on a standalone master, as the DAG's tasks run them.

    python -m benchmarks.large_night FOLDER --rows 50000000 [--parts nights one-worker peer]

FOLDER gets the table, which later calls use again, and about twice as much in working files.

nights      Two nights on two one-core workers: seconds, the driver's memory, the planted group
one-worker  The first night on one worker
peer        A plain PySpark job on two workers: scale, one KMeans at the right k, write the labels
process     The first night in one process, and whether its labels equal the cluster's
killed      The first night on two workers, of which one is killed while labelling
"""

import argparse
import json
import os
import re
import shutil
import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from threading import Thread

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake
from tabulate import tabulate

from benchmarks.local_cluster import SETTINGS, kill_family, local_cluster
from dendroflow.pipelines.table import head_start
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import current
from dendroflow.spark.settings import spark_settings
from dendroflow.storage.runs import RunFolder

ROOT = Path(__file__).parent.parent
PARTS = ("nights", "one-worker", "peer", "process", "killed")
K, COLUMNS, FILE_ROWS, PLANTED_ONE_IN, LEAST_PLANTED = 6, 10, 500_000, 100_000, 50
CENTRES = np.random.default_rng(0).uniform(-8, 8, (K + 1, COLUMNS))
DAG, FIRST_DAY = "large_night", date(2026, 1, 1)
PASS = re.compile(r"Pass (\w+) took ([\d.]+) s, for ([\d.]+) s of work")
PUBLISH = "import sys, dendroflow.pipelines.table.publish as it; it.publish(*sys.argv[1:])"
PROCESS = """
import sys
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.settings import Night
run_night(Night.model_validate_json(sys.argv[1]))
"""
PEER = """
import sys
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import StandardScaler, VectorAssembler
from pyspark.sql import SparkSession

k, out, *files = sys.argv[1:]
frame = SparkSession.builder.getOrCreate().read.parquet(*files)
frame = VectorAssembler(inputCols=frame.columns[1:], outputCol="raw").transform(frame)
frame = StandardScaler(inputCol="raw", outputCol="features").fit(frame).transform(frame)
labels = KMeans(k=int(k), seed=0).fit(frame).transform(frame)
labels.select("customer_id", "prediction").write.mode("overwrite").parquet(out)
"""


def some_rows(start, count, every):
    """Round groups of unequal sizes. One row in `every` is of a further group, and named so."""
    rng, places = np.random.default_rng(start), np.arange(start, start + count)
    is_planted = places % every == 0
    groups = rng.choice(K, count, p=np.arange(2, K + 2) / np.arange(2, K + 2).sum())
    points = CENTRES[np.where(is_planted, K, groups)] + rng.standard_normal((count, COLUMNS))
    numbers = pc.utf8_lpad(pa.array(places * 7_654_321 % 10**12).cast(pa.string()), 12, "0")
    ids = pc.binary_join_element_wise(pc.if_else(is_planted, "planted", "customer"), numbers, "-")
    return pa.table({"customer_id": ids} | {f"x{at}": each for at, each in enumerate(points.T)})


def generate(table, rows):
    """Version 0 is the first night's. A later version adds 1% more rows."""
    every = min(PLANTED_ONE_IN, rows // LEAST_PLANTED)
    if not table.exists():
        starts = range(0, rows, FILE_ROWS)
        for start in starts:
            block = some_rows(start, min(FILE_ROWS, rows - start), every)
            write_deltalake(table, block, mode="append")
    delta = DeltaTable(table)
    if (first := -(-rows // FILE_ROWS) - 1) < delta.version():
        delta.restore(first)
    return lambda: write_deltalake(table, some_rows(rows, rows // 100, every), mode="append")


def watched(command, log):
    """Runs it. Returns its seconds, and the peak MB of its Python, of its JVM and of both."""
    started, peaks = time.perf_counter(), np.zeros(3)
    with log.open("w") as out:
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=out)
        while process.poll() is None:
            used = np.zeros(2)
            with suppress(psutil.NoSuchProcess):
                for each in process, *process.children(recursive=True):
                    used[int(each.name() == "java")] += each.memory_info().rss / 1e6
            peaks = np.maximum(peaks, [*used, used.sum()])
            time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{log} ends:\n{log.read_text()[-3000:]}")
    return time.perf_counter() - started, *peaks


def submit(master, *job):
    settings = spark_settings(master, large_data=True) | SETTINGS
    settings |= {"spark.executor.memory": "2g", "spark.pyspark.python": sys.executable}
    options = [each for key, value in settings.items() for each in ("--conf", f"{key}={value}")]
    return [Path(sys.executable).with_name("spark-submit"), "--master", master, *options, *job]


def planned(table, name, number, settings):
    config = TableConfig.parse({"source": str(table), "id": "customer_id"} | settings)
    return plan_night(config, name, FIRST_DAY + timedelta(number), Switches())


def run_night(master, night, logs):
    """Prints each task's and each pass's figures, and returns the night's seconds."""
    run_id = f"{night.name}-{night.day}"
    folder = RunFolder.of(DAG, run_id)
    arguments = [f"--folder={folder.uri()}", f"--config={night.model_dump_json()}"]
    arguments = [head_start.DRAFT_OPTION, DAG, run_id, *arguments]
    commands = {
        "prepare": submit(master, ROOT / "jobs/prepare.py", *arguments),
        "cluster": submit(master, ROOT / "jobs/cluster.py", *arguments),
        "publish": [sys.executable, "-c", PUBLISH, DAG, run_id],
    }
    tasks, passes = [], []
    for task, command in commands.items():
        if head_start.take(folder, task) is not None:
            continue
        seconds, *peaks = watched(command, log := logs / f"{run_id}-{task}.log")
        counts, elapsed, worked = Counter(), Counter(), Counter()
        for name, its_seconds, its_work in PASS.findall(log.read_text()):
            counts[name] += 1
            elapsed[name] += float(its_seconds)
            worked[name] += float(its_work)
        passes += [[task, name, counts[name], elapsed[name], worked[name]] for name in counts]
        tasks.append([task, seconds, seconds - elapsed.total(), worked.total(), *peaks])
    figures = np.array([each[1:] for each in tasks])
    tasks.append(["night", *figures[:, :3].sum(axis=0), *figures[:, 3:].max(axis=0)])
    headers = ["task", "seconds", "serial", "work in passes", "Python MB", "JVM MB", "both MB"]
    print(f"\n{run_id}\n{tabulate(tasks, headers, floatfmt='.1f')}\n")
    print(tabulate(passes, ["task", "pass", "times", "seconds", "work"], floatfmt=".1f"))
    print("Stages:", ", ".join(f"{each.stage} {each.seconds:.1f} s" for each in folder.results()))
    used = sum(folder.fs.du(folder.path(), total=False).values()) / 1e6
    print(f"The run's folder holds {used:,.0f} MB. {describe(current(night.name))}", flush=True)
    folder.remove("")
    return tasks[-1][1]


def kill_while_labelling(cluster, night):
    while not RunFolder.of(DAG, f"{night.name}-{night.day}").exists("labelled"):
        time.sleep(0.01)
    kill_family(cluster.workers[0])


def describe(result):
    planted = Counter()
    for labels in result.label_batches(["id", "cluster"]):
        planted.update(labels["cluster"].filter(pc.starts_with(labels["id"], "p")).to_pylist())
    ((cluster, rows),), manifest = planted.most_common(1), result.manifest
    sizes = {each.id: each.rows for each in manifest.clusters}
    told = f"Clusters: {sizes}. Of {planted.total()} planted rows, {rows} are in cluster {cluster}."
    if changes := manifest.changes:
        told += f" Matched {changes.compared_rows:,} rows, of which {changes.moved_rows:,} moved."
    return told


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:3])
    parser.add_argument("--nights", type=int, choices=(1, 2), default=2)
    parser.add_argument("--settings", type=json.loads, default={}, help="the table's, as JSON")
    options = parser.parse_args()
    place = options.folder.resolve() / str(options.rows)
    table, work, seconds = place / "table", place / "work", {}
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    os.environ |= {"DENDROFLOW_HOME": str(work / "home"), "SPARK_LOCAL_IP": "127.0.0.1"}
    for name in "DENDROFLOW_RUNS", "DENDROFLOW_RESULTS", "DENDROFLOW_REPORTING_URL":
        os.environ.pop(name, None)
    add_rows = generate(table, options.rows)

    def night(name, number=0):
        return planned(table, name, number, options.settings)

    def compare(name):
        if "process" in options.parts:
            is_same = current("process").labels().equals(current(name).labels())
            print(f"The labels equal the single process's: {is_same}")

    if "process" in options.parts:
        command = [sys.executable, "-c", PROCESS, night("process").model_dump_json()]
        seconds["process"], *_, peak = watched(command, work / "process.log")
        print(f"One process: {peak:,.0f} MB. {describe(current('process'))}")
    if "one-worker" in options.parts:
        with local_cluster(work, workers=1) as cluster:
            seconds["one worker"] = run_night(cluster.url, night("one-worker"), work)
    if {"nights", "peer", "killed"} & {*options.parts}:
        with local_cluster(work, workers=2) as cluster:
            if "peer" in options.parts:
                (script := work / "peer.py").write_text(PEER)
                job = script, K, work / "peer", *DeltaTable(table).file_uris()
                seconds["peer"] = watched(submit(cluster.url, *job), work / "peer.log")[0]
            for number in range(options.nights if "nights" in options.parts else 0):
                if number:
                    add_rows()
                seconds[f"two workers, night {number + 1}"] = run_night(
                    cluster.url, night("two-workers", number), work
                )
                if not number:
                    compare("two-workers")
            if "killed" in options.parts:
                killed = night("killed")
                Thread(target=kill_while_labelling, args=(cluster, killed), daemon=True).start()
                run_night(cluster.url, killed, work)
                print(f"A worker was killed: {cluster.workers[0].poll() is not None}")
                compare("killed")
    two = seconds.get("two workers, night 1", np.nan)
    rows = [[name, each, each / two] for name, each in seconds.items()]
    print(f"\n{tabulate(rows, ['', 'seconds', 'against two workers'], floatfmt='.2f')}")
    shutil.rmtree(work / "home")


if __name__ == "__main__":
    main()
