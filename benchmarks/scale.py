"""Trees far past the reach of a matrix.

python -m benchmarks.scale [exact | serial | plane | workers | summarised]
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.local_cluster import SETTINGS, local_cluster
from benchmarks.timing import own_peak_bytes, peak_memory, timed
from benchmarks.tree_cases import case_rows, public_table
from dendroflow import linkage
from dendroflow.core.runner import Threads
from dendroflow.core.trees import build_tree
from dendroflow.core.trees.cost import core_seconds
from dendroflow.spark.session import local_spark


def _one_tree(case, count):
    linkage(case_rows("uniform-2", 9_000))  # Loads the kernels.
    rows = case_rows(case, count) if count else public_table(case)
    seconds, tree = timed(partial(build_tree, rows), budget=4 if count else 20)
    peak = own_peak_bytes()
    return seconds, tree.rows, tree.distinct_rows, peak, core_seconds(rows, "average", "euclidean")


def exact():
    """Average linkage at 50,000 rows and on the whole, each in a process of its own."""
    for case, whole in ("kdd", None), ("cover-type", None), ("generated-20", 1_000_000):
        for count in 50_000, whole:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, rows, distinct, peak, estimate = pool.submit(
                    _one_tree, case, count
                ).result()
            print(
                f"{case:13}{rows:10,} rows {distinct:10,} distinct {seconds:7.1f} s "
                f"{seconds / distinct**2 * 2e9:5.2f} ns a pair {peak / 1e9:5.2f} GB "
                f"(estimated {estimate:.0f} core-seconds)",
                flush=True,
            )


def serial(count=1_000_000):
    """The share of a large tree's CPU time that is the calling thread's, and so serial."""
    linkage(case_rows("generated-20", 30_000))  # Loads the kernels.
    rows = case_rows("generated-20", count)
    alone, in_all = -time.thread_time(), -time.process_time()
    tree = build_tree(rows, runner=Threads(2))
    alone, in_all = alone + time.thread_time(), in_all + time.process_time()
    print(
        f"{count:,} rows: {alone:.1f} of {in_all:.0f} CPU s are serial ({alone / in_all:.2%}), in "
        f"{tree.passes} passes and {own_peak_bytes() / 1e9:.2f} GB. The heights sum to "
        f"{tree.matrix[:, 2].sum():.9f}"
    )
    print(f"estimated: {core_seconds(rows, 'average', 'euclidean'):.0f} core-seconds")


def plane():
    """How the time grows with ten times the rows, on 2 columns."""
    linkage(case_rows("uniform-2", 9_000))
    for case in "generated-2", "uniform-2":
        for method in "average", "complete":
            tables = (case_rows(case, count) for count in (10**4, 10**5, 10**6))
            a, b, c = (timed(partial(linkage, rows, method))[0] for rows in tables)
            print(
                f"{case:12}{method:9} 10,000: {a:.3f} s, 100,000: {b:.2f} s ({b / a:.0f}×), "
                f"1,000,000: {c:.1f} s ({c / b:.0f}×)",
                flush=True,
            )


class _Clocked:
    """Wraps a runner, and adds up the time in its jobs and in the kernels within them."""

    def __init__(self, runner):
        self._runner, self.slots, self.in_jobs, self.in_kernels = runner, runner.slots, 0.0, 0.0

    def map(self, kernel, shared, parts):
        def clocked(shared, part):
            started = time.perf_counter()
            return kernel(shared, part), time.perf_counter() - started

        started = time.perf_counter()
        results = list(self._runner.map(clocked, shared, parts))
        self.in_jobs += time.perf_counter() - started
        self.in_kernels += sum(seconds for _, seconds in results)
        return (result for result, _ in results)


def workers(count=200_000):
    """One worker against two, from sessions whose executors have started and loaded the kernels."""
    from dendroflow.spark.runner import SparkRunner

    rows, seconds = case_rows("generated-20", count), {}
    expected = linkage(rows)
    for cores in 1, 2:
        with (
            tempfile.TemporaryDirectory() as folder,
            local_cluster(Path(folder), cores) as cluster,
            local_spark(cluster.url, **SETTINGS) as spark,
        ):
            linkage(rows[:20_000], runner=SparkRunner(spark))
            runner = _Clocked(SparkRunner(spark))
            seconds[cores], tree = timed(partial(linkage, rows, runner=runner), most=1)
        np.testing.assert_array_equal(tree, expected)
        print(
            f"workers {cores}: {seconds[cores]:.1f} s = kernels {runner.in_kernels:.1f} s / {cores}"
            f" + Spark {runner.in_jobs - runner.in_kernels / cores:.1f} s"
            f" + driver {seconds[cores] - runner.in_jobs:.1f} s; the same tree as on threads",
            flush=True,
        )
    print(f"two workers are {seconds[1] / seconds[2]:.2f}× as fast as one")


def summarised(count=10_000_000):
    """The generate and AHC stages on 7 clusters in 20 columns, with default settings."""
    from sklearn.metrics import adjusted_rand_score

    from dendroflow.pipelines.experiment import generate, study_fit
    from dendroflow.pipelines.experiment.study_settings import StudyConfig
    from dendroflow.pipelines.harness import run_stage
    from dendroflow.storage.arrays import read_partitions, read_references
    from dendroflow.storage.runs import RunFolder

    config = StudyConfig(true_ks=[7], dimensions=[20], points_per_cluster=-(-count // 7), seed=1)
    with tempfile.TemporaryDirectory() as path, local_spark():
        folder = RunFolder(path)
        with peak_memory() as everything, peak_memory(lambda each: each.name() == "java") as driver:
            (dataset,) = run_stage("generate", generate.run, config, folder).datasets
            result = run_stage("ahc", partial(study_fit.run, "ahc"), config, folder)
        found = read_partitions(folder, "ahc", dataset)[7]
        agreement = adjusted_rand_score(read_references(folder, dataset)[0], found)
    print(
        f"{dataset.rows:,} rows as {result.fits[0].details['summarised_as']:,} micro-clusters in "
        f"{result.seconds:.0f} s, ARI {agreement:.4f}; driver with its JVM "
        f"{driver.bytes / 1e9:.2f} GB, with the tasks' processes {everything.bytes / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exact, serial, plane, workers, summarised)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
