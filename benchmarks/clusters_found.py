"""How well `dendroflow cluster` chooses, with default options, beside its peers.

python -m benchmarks.clusters_found [real] [misleading] [none] [confidence] [segments] [speed]

All but `speed` call the command's `main` in this process.
"""

import hashlib
import io
import json
import logging
import os
import sys
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from benchmarks import choice_tables
from benchmarks.cluster import ours, seconds_of
from dendroflow.cli import main
from dendroflow.core.models.nearest import fill_unlabelled

DATA = Path(__file__).parents[2] / "shared" / "data"
KS = range(2, 21)
FRESH = 1000
"""The rule was developed on seeds below this."""
SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

table = pd.get_dummies(pd.read_csv(sys.argv[1]), dtype=float)
X = scale(table.fillna(table.median()))
fits = (KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in range(2, 21))
print(max(fits, key=lambda labels: silhouette_score(X, labels)).max() + 1)
"""


def clustered(table, *options):
    """The labels, by the table's own index, and the content of result.json."""
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "table.csv"), Path(folder, "out")
        os.environ["DENDROFLOW_HOME"] = f"{folder}/home"
        table.rename_axis("row_id").to_csv(file)
        arguments = ["cluster", file, "--id", "row_id", "--out", out, *options]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            if main(list(map(str, arguments))):
                raise RuntimeError(errors.getvalue())
        labels = pd.read_parquet(out / "labels.parquet").astype({"id": int}).set_index("id")
        return labels, json.loads((out / "result.json").read_text())


def _read(path):
    """A table as its file spells it, and its reference labels."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    references = table.filter(regex="^label")
    return table.drop(columns=references.columns), references


def _ari(labels, references):
    return max(adjusted_rand_score(truth[labels.index], labels) for _, truth in references.items())


def _show(table):
    print(table.round(3).to_markdown(), end="\n\n", flush=True)


def _peers(path, true_k):
    table = pd.read_csv(path).filter(regex="^(?!label)")
    numbers = table.select_dtypes("number")
    others = table.drop(columns=numbers.columns)
    parts = [scale(numbers.fillna(numbers.median()))] if numbers.shape[1] else []
    X = np.hstack(parts + ([pd.get_dummies(others, dtype=float)] if others.shape[1] else []))
    fits = [KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in KS]
    mixtures = (GaussianMixture(k, covariance_type="diag", random_state=0).fit(X) for k in KS)
    dense = HDBSCAN(max(len(X) // 100, 5), copy=True).fit_predict(X)
    return {
        "k-means + silhouette": max(fits, key=lambda labels: silhouette_score(X, labels)),
        "mixture + BIC": min(mixtures, key=lambda model: model.bic(X)).predict(X),
        "HDBSCAN": fill_unlabelled(X, dense),
        "k-means, told k": KMeans(true_k, n_init=3, random_state=0).fit_predict(X),
    }


@cache
def _real_run(path):
    return clustered(_read(path)[0])


def real():
    rows = {}
    for path in sorted(DATA.glob("real/*.csv")):
        references, (labels, result) = _read(path)[1], _real_run(path)
        levels = [_ari(level, references) for _, level in labels.filter(regex="^level").items()]
        peers = _peers(path, references["label"].nunique())
        rows[path.stem] = {
            "levels": " ".join(str(len(level["clusters"])) for level in result["levels"]),
            "k": len(result["clusters"]),
            "confidence": result["confidence"],
            "ARI": _ari(labels["cluster"], references),
            "best level": max(levels),
        } | {name: _ari(pd.Series(found), references) for name, found in peers.items()}
    table = pd.DataFrame.from_dict(rows, orient="index")
    aside = sorted(table.index, key=lambda name: hashlib.sha256(name.encode()).hexdigest())[:7]
    _show(table.assign(aside=table.index.isin(aside)))
    figures = table.loc[:, "ARI":]
    parts = {"all 22": figures, "15 used": figures.drop(aside), "7 set aside": figures.loc[aside]}
    _show(pd.DataFrame({name: part.mean() for name, part in parts.items()}))


def _is_right(family, rows, seed):
    made = family(np.random.default_rng([FRESH + seed, rows]), rows)
    if family in choice_tables.WITHOUT_CLUSTERS:
        return len(clustered(made, "--seed", seed)[1]["clusters"]) == 1
    table, truth = made
    labels, result = clustered(table, "--seed", seed)
    is_known = truth[labels.index] >= 0
    ari = adjusted_rand_score(truth[labels.index][is_known], labels["cluster"][is_known])
    certainty = labels["certainty"].groupby(is_known).mean()
    is_honest = is_known.all() or certainty[False] < 0.8 < certainty[True]
    return bool(len(result["clusters"]) == truth.max() + 1 and ari > 0.9 and is_honest)


def misleading():
    """How many of five seeds give the right answer."""
    sizes = [int(each) for each in os.environ.get("ROWS", "500 2000 20000").split()]
    families = choice_tables.MISLEADING_WITHOUT_CLUSTERS + choice_tables.MISLEADING_WITH_CLUSTERS
    for family in families:
        right = {rows: sum(_is_right(family, rows, seed) for seed in range(5)) for rows in sizes}
        print(family.__name__, right, flush=True)
    mall = pd.read_csv(DATA / "business/mall.csv").iloc[:, -2:]
    print("mall, k:", [len(clustered(mall, "--seed", seed)[1]["clusters"]) for seed in range(5)])


def none():
    right = {
        family.__name__: sum(_is_right(family, rows, 5) for rows in (200, 1000, 3000))
        for family in choice_tables.WITHOUT_CLUSTERS
    }
    print(f"k = 1 for {sum(right.values())} of {3 * len(right)} tables of {len(right)} kinds")
    print("Not always:", {name: count for name, count in right.items() if count < 3}, flush=True)


def _agreement(first, second):
    both = first.index.intersection(second.index)
    return adjusted_rand_score(first["cluster"][both], second["cluster"][both])


def confidence():
    cases = [(*_read(path), _real_run(path)) for path in sorted(DATA.glob("real/*.csv"))]
    for number, family in enumerate(choice_tables.WITH_CLUSTERS):
        for rows in 200, 400, 800, 1200, 2000:
            table, truth = family(np.random.default_rng([FRESH, number, rows]), rows)
            cases.append((table, pd.DataFrame({"label": truth}), clustered(table)))
    rows = []
    for table, references, (labels, result) in cases:
        again = clustered(table.sample(frac=0.8, random_state=FRESH), "--seed", 1)[0]
        row = {"ARI": _ari(labels["cluster"], references), "again": _agreement(labels, again)}
        rows.append(row | {"confidence": result["confidence"], "comes back": row["again"] >= 0.9})
    grouped = pd.DataFrame(rows).groupby("confidence")
    _show(grouped.mean().assign(tables=grouped.size()).reindex(["low", "moderate", "high"]))


def segments():
    rows = []
    for name in "loans", "mall", "survey", "telco":
        table = _read(DATA / f"business/{name}.csv")[0]
        runs = [
            clustered(table.sample(frac=0.8, random_state=seed), "--k", "4..8", "--seed", seed)
            for seed in range(FRESH, FRESH + 4)
        ]
        shares = pd.concat(labels["cluster"].value_counts(normalize=True) for labels, _ in runs)
        pairs = [_agreement(runs[a][0], runs[b][0]) for a in range(4) for b in range(a)]
        ks = " ".join(str(len(result["clusters"])) for _, result in runs)
        rows.append([name, ks, np.mean(pairs), shares.min(), shares.max()])
    table = pd.DataFrame(rows, columns=["table", "k", "ARI", "least share", "greatest share"])
    _show(table.set_index("table"))
    print(f"Mean ARI between runs: {table['ARI'].mean():.3f}", flush=True)


def speed():
    """Whole processes: the best of three, with kernels compiled."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "script.py").write_text(SCRIPT)
        for name in "iris", "texture", "pen-digits", "wine-colour", "mushrooms", "kdd":
            _read(DATA / f"real/{name}.csv")[0].to_csv(file := scratch / "t.csv", index=False)
            own = min(ours(file, scratch)[0] for _ in range(3))
            peer = min(seconds_of(sys.executable, scratch / "script.py", file) for _ in range(3))
            print(f"{name}: {own:.1f} s, the script {peer:.1f} s, {peer / own:.2f}x", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parts = {each.__name__: each for each in (real, misleading, none, confidence, segments, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
