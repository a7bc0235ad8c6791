"""How well LDA and power iteration find known classes.

python -m benchmarks.mllib_quality [lda] [email] [rings]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_circles
from sklearn.metrics import normalized_mutual_info_score as nmi

from dendroflow.core.graphs import modularity
from dendroflow.pipelines.graph import power_iteration
from dendroflow.pipelines.graph.edges import read_edges
from dendroflow.pipelines.graph.settings import PowerIterationConfig
from dendroflow.pipelines.topics import lda
from dendroflow.pipelines.topics.settings import LdaConfig
from dendroflow.spark.session import local_spark
from dendroflow.storage.runs import RunFolder

DATA = Path(__file__).parents[2] / "shared/data"


def topics(spark, folder):
    archive = str(DATA / "text/bbc-fulltext.zip")
    for settings in [*({"ks": [5], "seed": seed} for seed in (1, 2, 3)), {}]:
        outcome = lda.run(LdaConfig(documents=archive, **settings), folder)
        found = pd.read_parquet(folder.path(lda.DOCUMENTS))
        value, (fit,) = nmi(found["id"].str.split("/").str[-2], found["topic"]), outcome.fits
        print(f"LDA {settings}: {fit.details['k']} topics, NMI {value:.3f}, {fit.seconds:.1f} s")
    print({each.k: round(each.value, 3) for each in outcome.figures if each.measure == "coherence"})


def clustered(spark, folder, **settings):
    outcome = power_iteration.run(PowerIterationConfig(**settings), folder)
    (fit,) = outcome.fits
    score = next(each.value for each in outcome.figures if each.measure == "modularity")
    about = f"modularity {score:.3f}, {fit.seconds:.1f} s, {fit.details['sources']}"
    return pd.read_parquet(folder.path(power_iteration.LABELS)), about


def email(spark, folder):
    path = DATA / "graph/email-Eu-core.txt"
    found, about = clustered(spark, folder, edges=str(path), ks=[42])
    departments = dict(np.loadtxt(DATA / "graph/email-Eu-core-department-labels.txt", dtype=str))
    linked = found["cluster"].notna().to_numpy()
    truth = found["id"].map(departments)[linked]
    value = nmi(truth, found["cluster"][linked])
    print(f"e-mail, {linked.sum()} linked nodes: NMI {value:.3f}, {about}")
    graph = read_edges(path).graph[linked][:, linked]
    for method in ("kmeans", "discretize", "cluster_qr"):
        peer = SpectralClustering(42, affinity="precomputed", assign_labels=method, random_state=0)
        started, labels = time.perf_counter(), peer.fit_predict(graph.toarray())
        print(
            f"  spectral clustering, {method}: NMI {nmi(truth, labels):.3f}, "
            f"modularity {modularity(graph, labels):.3f}, {time.perf_counter() - started:.1f} s"
        )


def rings(spark, folder):
    for noise in (0.03, 0.08, 0.1):
        points, truth = make_circles(2000, factor=0.4, noise=noise, random_state=0)
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            pd.DataFrame(points, columns=["x", "y"]).to_csv(file.name, index=False)
            found, about = clustered(spark, folder, table=file.name, ks=[2])
        print(f"rings, noise {noise}: NMI {nmi(truth, found['cluster']):.3f}, {about}")


def main():
    warnings.filterwarnings("ignore", "PySpark does not yet")
    parts = {"lda": topics, "email": email, "rings": rings}
    with local_spark() as spark, tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](spark, RunFolder(f"{scratch}/{name}"))


if __name__ == "__main__":
    main()
