"""The inputs of the tree benchmarks."""

import re
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from dendroflow.sources.generator import Blobs

_DATA = Path(__file__).parents[2] / "shared/data"
_FILES = {"cover-type": "covtype-sample.data.gz", "kdd": "kddcup.data_10_percent.gz"}

CASES = (
    "generated-2",
    "uniform-2",
    "generated-20",
    "kdd",
    "cover-type",
    "noise-128",
    "generated-384",
)


@cache
def public_table(name):
    """All rows of a public table's numeric columns, z-scored."""
    import pandas as pd

    table = pd.read_csv(_DATA / "large" / _FILES[name], header=None).iloc[:, :-1]
    rows = table.select_dtypes("number").to_numpy(float)
    spread = rows.std(axis=0)
    return (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)


@cache
def _distinct(name):
    return np.unique(public_table(name), axis=0)


def sentence_vectors():
    """Of the sentences in the BBC's articles, and of the short texts. Kept between runs."""
    kept = Path(tempfile.gettempdir(), "dendroflow-sentence-vectors.npy")
    if not kept.exists():
        import pandas as pd

        from dendroflow.preparation.settings import TEXT_MODEL
        from dendroflow.preparation.text_models import encode, find_model

        with zipfile.ZipFile(_DATA / "text/bbc-fulltext.zip") as archive:
            articles = b"\n".join(map(archive.read, archive.namelist())).decode(errors="replace")
        texts = set(re.split(r"(?<=[.?!])\s+|\n+", articles))
        for file in (_DATA / "texts").glob("*.csv"):
            texts.update(pd.read_csv(file).text)
        # Some paragraphs bring them past 50,000.
        texts.update(sorted(set(articles.splitlines()) - texts)[:1600])
        np.save(kept, np.unique(encode(find_model(TEXT_MODEL), sorted(texts)), axis=0))
    return np.load(kept).astype(float)


def generator(count, columns):
    clusters = 4 if columns == 2 else 7
    return Blobs(clusters, columns, seed=1, points_per_cluster=-(-count // clusters))


def case_rows(case, count):
    random = np.random.default_rng(count)
    if case in _FILES:
        return random.permutation(_distinct(case))[:count]
    if case == "sentences":
        return random.permutation(sentence_vectors())[:count]
    kind, columns = case.split("-")
    if kind == "lognormal":
        return random.lognormal(size=(count, int(columns)))
    if kind == "uniform":
        return random.random((count, int(columns)))
    if kind == "noise":
        return random.normal(size=(count, int(columns)))
    blobs = generator(count, int(columns))
    rows = np.concatenate([blobs.block(number)[0] for number in range(blobs.blocks)])
    return np.ascontiguousarray(random.permutation(rows)[:count])
