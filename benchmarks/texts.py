"""Clusters of texts with no k given, beside EVoC and UMAP + HDBSCAN: their quality and speed.

python -m benchmarks.texts FOLDER, which holds CSV files with the columns `text` and `label`.
It needs `pip install evoc umap-learn hdbscan`. A peer's noise joins its nearest clustered row.

Speed is from vectors to labels. The large table mixes random pairs of one label's vectors.
A fresh process imports its library and loads its compiled kernels from disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = 5000, 100_000


def dendroflow(vectors):
    from dendroflow import choose_k

    return choose_k(vectors, metric="cosine").labels


def labels_only(vectors):
    """The same labels, without the refits that measure their stability."""
    from dendroflow import choose_k

    return choose_k(vectors, metric="cosine", resamples=0).labels


def evoc(vectors):
    from evoc import EVoC

    return EVoC().fit_predict(vectors)


def umap_hdbscan(vectors):
    """As in BERTopic, but unseeded, so that UMAP uses every core, and with its newer layout."""
    from hdbscan import HDBSCAN
    from umap import UMAP

    reducer = UMAP(
        15,
        n_components=5,
        min_dist=0,
        metric="cosine",
        low_memory=False,
        compatibility_layout=False,
    )
    clusterer = HDBSCAN(max(10, len(vectors) // 1000), core_dist_n_jobs=-1)
    return clusterer.fit_predict(reducer.fit_transform(vectors))


METHODS = {each.__name__: each for each in (dendroflow, labels_only, evoc, umap_hdbscan)}


def labelled_sets(folder, stored):
    import pandas as pd

    from dendroflow.preparation.settings import TEXT_MODEL
    from dendroflow.preparation.text_models import encode, find_model

    for file in sorted(folder.glob("*.csv")):
        table, saved = pd.read_csv(file), stored and stored / f"{file.stem}.npy"
        vectors = np.load(saved) if saved else encode(find_model(TEXT_MODEL), list(table.text))
        yield file.stem, (vectors.astype(np.float32), pd.factorize(table.label)[0])


def derived_sets(sets, rng):
    """A third of the labels, a third of the rows, and labels of unequal sizes."""
    for name, (vectors, truth) in sets.items():
        k = truth.max() + 1
        ranks, draws = rng.permutation(k)[truth], rng.random(len(truth))
        chosen = {"labels": ranks < max(k // 3, 2), "rows": draws < 1 / 3}
        for way, kept in (chosen | {"uneven": draws < 0.2 ** (ranks / k)}).items():
            yield f"{name}, {way}", (vectors[kept], truth[kept])


def table_of(rows, sets, rng):
    """The largest set's own rows, or else mixtures from all."""
    vectors, truth = max(sets.values(), key=lambda each: len(each[1]))
    if rows <= len(truth):
        return vectors[:rows], truth[:rows]
    groups = [own[labels == each] for own, labels in sets.values() for each in np.unique(labels)]
    sizes = np.array([len(each) for each in groups])
    counts = rng.multinomial(rows, sizes / sizes.sum())
    pairs = np.concatenate([rng.choice(it, (n, 2)) for it, n in zip(groups, counts, strict=True)])
    mixed = pairs[:, 0] + rng.random((rows, 1)) * pairs[:, 1]
    mixed += rng.normal(0, 0.01, mixed.shape)
    mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
    order = rng.permutation(rows)
    return mixed[order].astype(np.float32), np.arange(len(groups)).repeat(counts)[order]


def judged(labels, vectors, truth):
    from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

    labels, is_noise = labels.copy(), labels < 0
    if 0 < is_noise.sum() < len(labels):
        nearest = pairwise_distances_argmin(vectors[is_noise], vectors[~is_noise])
        labels[is_noise] = labels[~is_noise][nearest]
    return len(np.unique(labels)), adjusted_rand_score(truth, labels)


def quality(sets, methods):
    print(f"\n{'k and ARI':32}", *(f"{name:>13}" for name in methods))
    scores = []
    for name, (vectors, truth) in sets.items():
        found = [judged(METHODS[each](vectors), vectors, truth) for each in methods]
        scores.append([ari for _, ari in found])
        title = f"{name} ({len(np.unique(truth))})"
        print(f"{title:32}", *(f"{k:7} {ari:5.2f}" for k, ari in found), flush=True)
    print(f"{'mean':32}", *(f"{each:13.3f}" for each in np.mean(scores, axis=0)))


def fresh_seconds(method, file):
    code = f"import numpy, benchmarks.texts as it; it.{method}(numpy.load({str(file)!r}))"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - started


def speed(sets, methods, sizes):
    from benchmarks.timing import timed

    print(f"\n{'rows':>8} {'method':13} {'fresh s':>8} {'warm s':>8} {'k':>5} {'ARI':>5}")
    for rows in sizes:
        vectors, truth = table_of(rows, sets, np.random.default_rng(0))
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, vectors)
            for name in methods:
                if rows == sizes[0]:
                    METHODS[name](vectors)  # Compiles what it needs.
                warm, labels = timed(lambda: METHODS[name](vectors), most=3)  # noqa: B023
                # UMAP compiles anew in each process.
                runs = 0 if name == "umap_hdbscan" else 3 if rows <= ROWS[0] else 1
                fresh = min((fresh_seconds(name, file.name) for _ in range(runs)), default=np.nan)
                k, ari = judged(labels[:10_000], vectors[:10_000], truth[:10_000])
                print(f"{rows:8} {name:13} {fresh:8.1f} {warm:8.1f} {k:5} {ari:5.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vectors", type=Path, help="A folder of NAME.npy, to skip embedding.")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parts = ["quality", "derived", "speed"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=["quality", "speed"])
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS)
    options = parser.parse_args()
    sets = dict(labelled_sets(options.folder, options.vectors))
    if "quality" in options.parts:
        quality(sets, options.methods)
    if "derived" in options.parts:
        quality(dict(derived_sets(sets, np.random.default_rng(16))), options.methods)
    if "speed" in options.parts:
        speed(sets, options.methods, options.rows)


if __name__ == "__main__":
    main()
