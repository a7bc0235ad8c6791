"""Times 1,000 rows from the trigger to the report: python -m benchmarks.click_to_report [CHECKOUT]

It starts `dendroflow up` from CHECKOUT, by default this one, with no scheduled runs. Each round
triggers `cluster_table` on a new file through Airflow's API, as its form does, and asks for the
report twice a second. The first round may compile kernels, and warms the server.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd

ROUNDS = 3
_UP = "import sys; from dendroflow.cli import main; sys.exit(main(sys.argv[1:]))"


def time_round(client, home, number):
    rng, run = np.random.default_rng(number), f"round{number}"
    points = rng.normal(0, 6, (4, 6)).repeat(250, axis=0) + rng.normal(size=(1000, 6))
    pd.DataFrame(points, columns=list("abcdef")).to_csv(home / f"data/{run}.csv", index=False)
    runs, started = "/api/v2/dags/cluster_table/dagRuns", time.perf_counter()
    body = {"dag_run_id": run, "logical_date": None, "conf": {"path": f"{run}.csv"}}
    client.post(runs, json=body).raise_for_status()

    def state():
        return client.get(f"{runs}/{run}").json()["state"]

    report = f"/dendroflow/report?dag=cluster_table&run={run}"
    while client.get(report).status_code != 200:
        if state() == "failed":
            sys.exit(
                f"The run failed: {client.get(f'/dendroflow/run?dag=cluster_table&run={run}')}"
            )
        time.sleep(0.5)
    seconds = time.perf_counter() - started
    while state() == "running":
        time.sleep(0.5)
    print(f"{run}: report after {seconds:.1f} s, ended after {time.perf_counter() - started:.1f} s")


def main(checkout=Path(__file__).parents[1]):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as folder:
        (home := Path(folder)).joinpath("server").mkdir()
        (home / "server/airflow.cfg").write_text("[scheduler]\nuse_job_schedule = False\n")
        own = {"DENDROFLOW_HOME": folder, "PYTHONPATH": str(Path(checkout, "include").resolve())}
        command = [sys.executable, "-P", "-c", _UP, "up", "--port", str(port)]
        with Popen(command, env=os.environ | own, stdout=PIPE, text=True) as up:
            try:
                next(line for line in up.stdout if "Ctrl-C" in line)
                client = httpx.Client(
                    base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
                )
                password = json.loads((home / "server/passwords.json").read_text())["admin"]
                login = client.post("/auth/token", json={"username": "admin", "password": password})
                client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
                while not client.get("/api/v2/dags/cluster_table").is_success:
                    time.sleep(0.5)
                for number in range(ROUNDS):
                    time_round(client, home, number)
            finally:
                up.terminate()
                up.communicate()


if __name__ == "__main__":
    main(*sys.argv[1:])
