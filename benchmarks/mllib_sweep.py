"""The results-only sweep beside a plain loop of MLlib's `fit` and `ClusteringEvaluator`.

    python -m benchmarks.mllib_sweep ../shared/data/large/{kddcup*.gz,covtype*.gz}

The loop gets its quicker solver, and its rows cached and packed, in a partition for each core. Our
time includes reading the rows and storing the models. scikit-learn's has no silhouette in it.
"""

import argparse
import tempfile
import time
from statistics import fmean

from pyspark.ml import clustering as mllib
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from sklearn import cluster as sklearn
from tabulate import tabulate

from dendroflow.cli.options import numbers
from dendroflow.core.models import Nearest
from dendroflow.pipelines.experiment import comparison_prepare, trials
from dendroflow.pipelines.experiment.comparison_settings import TENS, ComparisonConfig
from dendroflow.pipelines.experiment.comparison_sweep import experiment_of
from dendroflow.pipelines.experiment.sweeps import read_sweep
from dendroflow.pipelines.harness import run_stage
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.mllib.scores import score_models
from dendroflow.spark.session import local_spark
from dendroflow.storage.arrays import read_points
from dendroflow.storage.runs import RunFolder

CLASSES = {"kmeans": "KMeans", "bisecting_kmeans": "BisectingKMeans"}
HEAP = {"spark.driver.memory": "5g"}  # As the DAG sets it for these files.


def plain_loop(frame, algorithm, ks, solver, iterations=10):
    settings = {"maxIter": iterations, "seed": 1} | (
        {"solver": solver} if algorithm == "kmeans" else {}
    )
    started, models = time.perf_counter(), []
    for k in ks:
        models.append(getattr(mllib, CLASSES[algorithm])(k=k, **settings).fit(frame))
        ClusteringEvaluator().evaluate(models[-1].transform(frame))
    return time.perf_counter() - started, models


def cohesion_of(folder, dataset, algorithm, models):
    if algorithm == "bisecting_kmeans":
        return fmean(model.summary.trainingCost for model in models) / dataset.rows
    # k-means reports the cost from before its last step, which would count against it.
    with Points(folder, dataset) as points:
        centres = [Nearest.of_centres(model.clusterCenters()) for model in models]
        return fmean(each["cohesion"] for each in score_models(points, centres))


def results_only(folder, dataset, algorithm, ks):
    config = ComparisonConfig(ks=ks, timed=False, seed=1)
    started = time.perf_counter()
    trials.by_trials(config, experiment_of(algorithm, config, folder), dataset)
    sweep = read_sweep(folder, algorithm, dataset.name)
    return time.perf_counter() - started, fmean(each.scores["cohesion"] for each in sweep.trials)


def scikit_learn(points, algorithm, ks):
    kind, started = getattr(sklearn, CLASSES[algorithm]), time.perf_counter()
    costs = [kind(k, max_iter=10, n_init=1, random_state=1).fit(points).inertia_ for k in ks]
    return time.perf_counter() - started, fmean(costs) / len(points)


def compare(spark, folder, dataset, options):
    stored = spark.read.parquet(folder.path(f"tables/{dataset.table}"))
    frame = VectorAssembler(inputCols=dataset.columns, outputCol="features").transform(stored)
    frame = frame.select("features").repartition(spark.sparkContext.defaultParallelism).cache()
    points = read_points(folder, dataset)
    for algorithm in options.algorithms:
        plain_loop(frame, algorithm, [4], options.solver, iterations=4)
        results_only(folder, dataset, algorithm, [2])
        ours, our_cohesion = results_only(folder, dataset, algorithm, options.k)
        theirs, models = plain_loop(frame, algorithm, options.k, options.solver)
        their_cohesion = cohesion_of(folder, dataset, algorithm, models)
        row = [dataset.name, algorithm, ours, theirs, theirs / ours, our_cohesion, their_cohesion]
        yield [*row, *scikit_learn(points, algorithm, options.k)]
    frame.unpersist()


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("files", nargs="*", help="(default: generated data)")
    parser.add_argument("--k", type=numbers, default=TENS)
    parser.add_argument("--algorithms", nargs="+", choices=CLASSES, default=list(CLASSES))
    parser.add_argument("--solver", choices=["row", "block"], default="block", help="of the loop")
    options = parser.parse_args()
    headers = ["data", "algorithm", "ours, s", "loop, s", "ratio", "our cohesion", "loop's"]
    headers += ["scikit-learn, s", "its cohesion"]
    with local_spark(large_data=True, **HEAP) as spark, tempfile.TemporaryDirectory() as scratch:
        folder, config = RunFolder(scratch), ComparisonConfig(data=options.files, seed=1)
        for dataset in run_stage("prepare", comparison_prepare.run, config, folder).datasets:
            for row in compare(spark, folder, dataset, options):
                print(tabulate([row], headers, floatfmt=".4g"), flush=True)


if __name__ == "__main__":
    main()
