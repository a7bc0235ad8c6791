"""Times the plugin's page on three years of nightly runs: python -m benchmarks.page [URL]

URL is a database for this alone, which is filled if it is empty. The default is a temporary SQLite.
"""

import os
import random
import sys
import time
from datetime import UTC, datetime, timedelta
from statistics import median
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient

from dendroflow.reporting.run_set import recorded_dags
from dendroflow.reporting.table import reading, report, transaction
from dendroflow.web.app import create_app

INDEXES = ["silhouette", "dunn_average", "bd_silhouette", "bd_dunn", "davies_bouldin"]
INDEXES += ["calinski_harabasz", "dunn", "bic", "wb"]
TABLES = ("customers", "sensors", "stores")
_BLANK = {"attempt": 0, "algorithm": "", "dataset": "", "index_name": "", "k": 0, "size": None}


class Everyone:
    """A viewer with every right, of an Airflow that has no runs."""

    def may_read(self, dag_id):
        return True

    may_trigger = may_read

    def runs(self, keys):
        return []

    def latest_runs(self, dag_id, count):
        return []

    def active_runs(self):
        return []

    def actions(self, table, count):
        return []


def store(dag, run, started, figures):
    """Put one run in the reporting table. Each figure is a dict of some of its columns."""
    with transaction() as connection:
        connection.execute(report.insert(), _rows(dag, run, started, figures))


def fill(nights):
    """The study, the comparison and three tables of eight clusters, each night up to the last."""
    rng, now = random.Random(0), datetime.now(UTC)
    with transaction() as connection:
        for night in range(nights):
            started = now - timedelta(days=nights - night)
            run = f"scheduled__{started:%Y-%m-%d}T02:00:00+00:00"
            slow = 2 if rng.random() < 0.02 else 1
            rows = _rows("index_study", run, started, _study(rng, slow))
            rows += _rows("mllib_comparison", run, started, _comparison(rng))
            for table in TABLES:
                rows += _rows(f"table_{table}", run, started, _table(rng, table, night, started))
            connection.execute(report.insert(), rows)


def _rows(dag, run, started, figures):
    same = {"dag_id": dag, "run_id": run, "run_started_at": started, "state": "success"}
    same |= {"measured_at": started + timedelta(seconds=90), "error": None}
    return [_BLANK | same | figure for figure in figures]


def _figure(task, measure, value, **more):
    return {"task_id": task, "measure": measure, "value": value, **more}


def _stages(rng, **seconds):
    for task, usual in seconds.items():
        yield _figure(task, "stage_seconds", rng.gauss(usual, usual / 20))
        yield _figure(task, "task_seconds", usual + 15, attempt=1)


def _study(rng, slow):
    yield from _stages(rng, generate=2, ahc=5 * slow, mllib=30, evaluate=9)
    for task, algorithm, seconds in [("ahc", "ahc", 0.05 * slow), ("mllib", "bisecting_kmeans", 2)]:
        for number in range(60):
            about = {"algorithm": algorithm, "dataset": f"set{number}", "size": 500}
            yield _figure(task, "fit_seconds", rng.gauss(seconds, seconds / 5), **about)
        for place, index in enumerate(INDEXES):
            for k in (3, 5, 7):
                hits = sum(rng.random() < 0.9 - place / 14 for _ in range(20))
                about = {"algorithm": algorithm, "index_name": index, "k": k, "size": 20}
                yield _figure("evaluate", "hits", hits, **about)


def _comparison(rng):
    for algorithm in ("kmeans", "bisecting_kmeans", "gaussian_mixture", "ahc"):
        yield from _stages(rng, **{algorithm: 25})
        for dataset in ("small", "large"):
            about = {"algorithm": algorithm, "dataset": dataset}
            yield _figure(algorithm, "fit_seconds", rng.gauss(10, 0.5), **about)
            for measure in ("train_seconds", "cohesion", "silhouette", "bic", "actual_k"):
                yield from (_figure(algorithm, measure, 1, k=k, **about) for k in range(2, 11))


def _table(rng, table, night, started):
    yield from _stages(rng, prepare=6, cluster=20, publish=2)
    first = night // 60  # A cluster dies and one is born.
    sizes = {id: 900 * (1 + id % 8) + rng.randrange(300) for id in range(first, first + 8)}
    figures = {"k": 8, "rows": sum(sizes.values()), "night": int(f"{started:%Y%m%d}")}
    figures |= {"drift": rng.random() / 40, "drift_limit": 0.02}
    figures |= {"moved_rows": rng.randrange(400), "rejected_rows": 2}
    for measure, value in figures.items():
        yield _figure("publish", measure, value, dataset=table)
    for id, size in sizes.items():
        yield _figure("publish", "cluster_size", size, dataset=table, k=id)


def main(url=""):
    with TemporaryDirectory() as home:
        os.environ |= {"DENDROFLOW_HOME": home, "DENDROFLOW_REPORTING_URL": url}
        with reading() as connection:
            is_empty = not recorded_dags(connection)
        if is_empty:
            fill(3 * 365)
        with transaction() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("ANALYZE")  # As autovacuum would.
            count = connection.exec_driver_sql(f"SELECT count(*) FROM {report.name}").scalar()
        print(f"{count:,} rows. The median of three requests:")
        client = TestClient(create_app(Everyone))
        run = f"scheduled__{datetime.now(UTC) - timedelta(400):%Y-%m-%d}T02:00:00%2B00:00"
        one_run = f"/run?dag=index_study&run={run}"
        for path in ["/", "/?days=365", "/?days=0", one_run, "/figures.csv"]:
            seconds = []
            for _ in range(3):
                started = time.perf_counter()
                size = len(client.get(path).raise_for_status().content)
                seconds.append(time.perf_counter() - started)
            print(f"{path[:24]:<26}{median(seconds):6.2f} s{size / 1e3:10,.0f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
