"""The whole study through Airflow, beside the paper's 420 plain MLlib fits alone.

    python -m benchmarks.study [--data DIR]

The study starts from an empty DENDROFLOW_HOME, once with no compiled kernels and once with them.
The plain fits get the same Spark settings, a running session, cached one-partition data and four
threads, and are neither scored nor stored.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark.ml.clustering import BisectingKMeans
from pyspark.ml.linalg import Vectors

from dendroflow.pipelines.experiment.fitting import CONCURRENT_FITS
from dendroflow.pipelines.experiment.labelled import read_labelled
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.sources.files import find_tables
from dendroflow.spark.session import local_spark

PAPER_DATA = Path(__file__).parents[2] / "shared/data/index-study"


def time_study(data: Path, kernels: str) -> float:
    with tempfile.TemporaryDirectory() as home:
        command = [Path(sys.executable).with_name("dendroflow"), "study", "--data", data]
        environment = os.environ | {"DENDROFLOW_HOME": home, "NUMBA_CACHE_DIR": kernels}
        started = time.perf_counter()
        subprocess.run([*command, "--out", home], env=environment, check=True)
        return time.perf_counter() - started


def time_plain_fits(data: Path) -> tuple[int, float]:
    config = StudyConfig()
    with local_spark() as spark:
        fits = []
        for path in find_tables(data).values():
            points = read_labelled(path).points
            for d in sorted({min(d, points.shape[1]) for d in config.dimensions}):
                rows = spark.sparkContext.parallelize(
                    [(Vectors.dense(p),) for p in points[:, :d]], 1
                )
                # Cached, and without a lineage to send with every task.
                frame = rows.toDF(["features"]).localCheckpoint()
                fits += [(frame, k) for k in config.ks(len(points))]
        started = time.perf_counter()
        with ThreadPoolExecutor(CONCURRENT_FITS) as pool:
            list(pool.map(lambda fit: BisectingKMeans(k=fit[1], seed=1).fit(fit[0]), fits))
        return len(fits), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=PAPER_DATA)
    data = parser.parse_args().data
    if not data.is_dir():
        sys.exit(f"Skipped: there is no folder {data}. Name one with --data.")
    with tempfile.TemporaryDirectory() as kernels:
        first, later = time_study(data, kernels), time_study(data, kernels)
    count, plain = time_plain_fits(data)
    print(f"\n{count} plain MLlib fits: {plain:.0f} s")
    print(f"The study, compiling its kernels: {first:.0f} s ({first / plain:.2f} of that)")
    print(f"The study, with them compiled: {later:.0f} s ({later / plain:.2f} of that)")


if __name__ == "__main__":
    main()
