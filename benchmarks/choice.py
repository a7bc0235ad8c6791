"""How well and how fast `choose_k` chooses.

python -m benchmarks.choice [labelled] [paper] [structureless] [generated] [speed]
"""

import sys
import warnings
from pathlib import Path

import fastcluster
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

from benchmarks.choice_families import FAMILIES, STRUCTURELESS
from benchmarks.timing import timed
from dendroflow import choose_k, score
from dendroflow.core.indexes import best_partition

DATA = Path(__file__).parents[2] / "shared" / "data"
KS = range(2, 26)
FRESH = 1000
"""The rule was developed on seeds below this."""


def _best_silhouette(X, partitions):
    return partitions[best_partition(score(X, partitions, "silhouette"), "silhouette")]


def _average(X):
    tree = fastcluster.linkage(X, "average")
    return _best_silhouette(X, {k: fcluster(tree, k, "maxclust") for k in KS})


def _kmeans(X):
    return _best_silhouette(X, {k: KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in KS})


def _mixture(X):
    models = (GaussianMixture(k, random_state=0).fit(X) for k in KS)
    return min(models, key=lambda model: model.bic(X)).predict(X)


METHODS = {
    "choose_k": lambda X: choose_k(X, KS, resamples=0).labels,
    "average linkage + silhouette": _average,
    "k-means + silhouette": _kmeans,
    "Gaussian mixture + BIC": _mixture,
    "HDBSCAN, defaults": lambda X: HDBSCAN(copy=True).fit_predict(X),
}


def _judge(name, X, references, methods=METHODS):
    """A hit is a k that a reference has. ARI is against the best one, without its noise."""
    true_ks = [len(np.unique(truth[truth > 0])) for truth in references]
    for method in methods:
        labels = METHODS[method](X)
        k = len(np.unique(labels[labels >= 0]))
        ari = max(adjusted_rand_score(truth[truth > 0], labels[truth > 0]) for truth in references)
        yield {"set": name, "method": method, "k": k, "hit": k in true_ks, "ari": ari}


def _show(table):
    print(table.round(3).to_markdown(), end="\n\n", flush=True)


def _totals(results):
    return results.groupby("method", sort=False).agg(hits=("hit", "sum"), ari=("ari", "mean"))


def judge_folder(folder, methods=METHODS):
    rows = []
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        references = table.filter(regex="^label")
        X = table.drop(columns=references.columns).to_numpy(float)
        rows += _judge(path.stem, X, references.to_numpy().T, methods)
    return pd.DataFrame(rows)


def labelled():
    results = judge_folder(DATA / "labelled")
    _show(results.query("method == 'choose_k'").set_index("set"))
    _show(_totals(results))


def generated():
    rows = []
    for number, family in enumerate(FAMILIES):
        for seed in range(FRESH, FRESH + 3):
            X, truth = family(np.random.default_rng([number, seed]))
            rows += _judge(family.__name__, X, [truth])
    results = pd.DataFrame(rows)
    _show(results.pivot_table("ari", "set", "method", sort=False))
    _show(_totals(results))


def paper():
    right = single = 0
    for true_k in 3, 5, 7:
        table = pd.read_csv(DATA / "index-study" / f"k{true_k}.csv")
        corners = table.groupby("label").mean() > 0.5
        for columns in range(1, 21):
            k = choose_k(table[corners.columns[:columns]], range(2, 10), resamples=0).k
            right += k == len(corners.iloc[:, :columns].drop_duplicates())
            single += k == 1
    print(f"The paper's 60 sets: the number of distinct centres in {right}, k = 1 in {single}\n")


def structureless():
    for number, family in enumerate(STRUCTURELESS):
        shapes = [
            (rows, columns) for rows in (100, 500, 2000) for columns in (2, 3, 4, 6, 10, 15, 20)
        ]
        tables = (family(np.random.default_rng([number, FRESH, *shape]), shape) for shape in shapes)
        ones = sum(choose_k(X, resamples=0).k == 1 for X in tables)
        print(f"{family.__name__}: k = 1 for {ones} of {len(shapes)}", flush=True)


def speed():
    rng = np.random.default_rng(FRESH)
    X = 2 * rng.normal(size=(8, 20))[rng.integers(8, size=20_000)] + rng.normal(size=(20_000, 20))

    def peer():
        tree = fastcluster.linkage(X, "average")
        return [silhouette_score(X, fcluster(tree, k, "maxclust")) for k in range(2, 21)]

    choose_k(X[:500])
    ours, choice = timed(lambda: choose_k(X))
    theirs, _ = timed(peer)
    print(
        f"20,000 x 20, k = 2..20: choose_k {ours:.1f} s (k = {choice.k}),"
        f" fastcluster and scikit-learn {theirs:.1f} s, {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (labelled, paper, structureless, generated, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
