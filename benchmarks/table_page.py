"""Times a table's page and a download: python -m benchmarks.table_page

The table has three years of nights, each with one real result's clusters. The download is of a
million labels, from a server in a process of its own, whose memory is sampled meanwhile.
"""

import os
import random
import socket
import sys
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from statistics import median
from subprocess import Popen
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import uvicorn

from benchmarks.page import Everyone, fill
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import registry
from dendroflow.publishing.results import LABELS, Result
from dendroflow.storage.arrays import write_tables
from dendroflow.web.app import create_app

NIGHTS, ROWS, TABLE = 3 * 365, 1_000_000, "customers"


def publish(home):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 8, (8, 4)).repeat(100, axis=0) + rng.normal(size=(800, 4))
    pd.DataFrame(points, columns=list("abcd")).to_csv(file := Path(home, "t.csv"), index=False)
    first = date.today() - timedelta(NIGHTS)
    real = run_night(plan_night(TableConfig(source=str(file)), TABLE, first, Switches())).result
    large = Result.draft(TABLE, first)
    for name in set(real.names()) - {"result.json"}:
        real.copy(name, large)
    labels = real.labels().take(rng.integers(0, 800, ROWS))
    labels = labels.set_column(0, "id", pa.array([f"customer-{row:09d}" for row in range(ROWS)]))
    write_tables(large, LABELS, [labels], use_dictionary=True)
    large.seal(real.manifest)
    with registry.changing(TABLE) as history:
        for night in range(1, NIGHTS):
            started = datetime.now(UTC) - timedelta(NIGHTS - night)
            about = {"day": first + timedelta(night), "dag_id": f"table_{TABLE}"}
            about["run_id"] = f"scheduled__{started:%Y-%m-%d}T02:00:00+00:00"
            entry = history.add(real.manifest.model_copy(update=about), large.name)
            entry.drift = random.random() / 40
    fill(NIGHTS)


def download(client, server, file):
    before = most = server.memory_info().rss
    started, size = time.perf_counter(), 0
    with client.stream("GET", "/download", params={"name": TABLE, "file": file}) as answer:
        for chunk in answer.raise_for_status().iter_bytes():
            size, most = size + len(chunk), max(most, server.memory_info().rss)
    print(
        f"{file:<26}{time.perf_counter() - started:6.2f} s{size / 1e6:8.1f} MB sent, "
        f"server {before / 1e6:.0f} MB, at most {(most - before) / 1e6:+.0f} MB"
    )


def main():
    with TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ |= {"DENDROFLOW_HOME": home, "DENDROFLOW_REPORTING_URL": ""}
        publish(home)
        command = [sys.executable, "-m", __spec__.name, str(listener.fileno())]
        server = Popen(command, pass_fds=[listener.fileno()])
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            client = httpx.Client(base_url=url, timeout=120, trust_env=False)
            client.get("/new")  # Waits for the server.
            print(f"{NIGHTS:,} nights. The median of five requests, and the first:")
            for path in (f"/table?name={TABLE}", "/"):
                times = [
                    client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(5)
                ]
                print(f"{path:<26}{median(times):6.2f} s{times[0]:6.2f} s")
            for file in ("labels.csv", "labels.csv", LABELS):
                download(client, psutil.Process(server.pid), file)
        finally:
            server.kill()


if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(create_app(Everyone), fd=int(sys.argv[1]), log_level="warning")
    else:
        main()
