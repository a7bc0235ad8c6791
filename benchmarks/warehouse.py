"""The time to load a night's labels into PostgreSQL, beside psql's \\copy of a ready CSV file.

python -m benchmarks.warehouse postgresql://user@host/database

It works in a schema of its own, which it drops. Dendroflow's time is that of the whole `sync`:
reading and checking the result, making the tables, and the copy.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa
from pyarrow import csv
from tabulate import tabulate

from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing.results import LABELS
from dendroflow.storage.arrays import write_columns
from dendroflow.warehouse.settings import Destination
from dendroflow.warehouse.sync import sync

DAY = date(2025, 1, 1)


def publish(folder: Path, name: str, ids: pa.Array) -> pa.Table:
    """A small table's result, with its labels swapped for many."""
    random = np.random.default_rng(0)
    csv.write_csv(pa.table({"x": random.normal(np.arange(200) % 2 * 9)}), folder / "small.csv")
    config = TableConfig.parse({"source": str(folder / "small.csv"), "k": 2})
    result = run_night(plan_night(config, name, DAY, Switches())).result
    clusters = ("cluster", "level_1", "level_2", "level_3")
    labels = pa.table(
        {"id": ids}
        | {each: random.integers(20, size=len(ids), dtype=np.int32) for each in clusters}
        | {each: random.random(len(ids), np.float32) for each in ("certainty", "outlier")}
    )
    manifest = result.manifest
    write_columns(result, LABELS, labels)
    result.remove("result.json")
    result.seal(manifest)
    return labels.add_column(0, "date", pa.repeat(DAY, len(ids)))


def seconds(function) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def measure(url: str, folder: Path, name: str, ids: pa.Array) -> list:
    csv.write_csv(publish(folder, name, ids), file := folder / "labels.csv")
    schema, ours, theirs = f"benchmark_{uuid.uuid4().hex}", [], []
    destination = Destination.parse({"url": url, "schema": schema})
    copy = ["psql", url, "-qc", f"\\copy {schema}.plain FROM '{file}' (FORMAT csv, HEADER)"]
    with psycopg.connect(url, autocommit=True) as connection:
        for _ in range(3):
            ours.append(seconds(partial(sync, name, destination)))
            try:
                connection.execute(f"CREATE TABLE {schema}.plain (LIKE {schema}.{name}_labels)")
                theirs.append(seconds(partial(subprocess.run, copy, check=True)))
            finally:
                connection.execute(f"DROP SCHEMA {schema} CASCADE")
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    return [name, ours, theirs, ours / theirs, seconds(partial(sync, name, "duckdb"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="without a password, which goes in PGPASSWORD")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    numbers = pa.array(np.arange(options.rows))
    with tempfile.TemporaryDirectory() as home:
        os.environ["DENDROFLOW_HOME"] = home
        kinds = {"integer": numbers, "text": numbers.cast(pa.string())}
        found = [measure(options.url, Path(home), *each) for each in kinds.items()]
    headers = "IDs", "Dendroflow, s", "psql, s", "ratio", "into DuckDB, s"
    print(tabulate(found, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
