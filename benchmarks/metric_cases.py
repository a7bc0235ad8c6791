"""Inputs for each metric, and their distances from code that is not Dendroflow's."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import haversine_distances
from sklearn.preprocessing import normalize

GROUPS = 20


def _groups(count):
    rng = np.random.default_rng(0)
    return rng, rng.choice(GROUPS, count, p=rng.dirichlet(np.full(GROUPS, 3)))


def profiles(count, columns):
    """Overlapping clusters of numbers."""
    rng, groups = _groups(count)
    return rng.normal(size=(GROUPS, columns))[groups] + rng.normal(size=(count, columns))


def fingerprints(count, columns):
    """About a tenth of the bits are set."""
    rng, groups = _groups(count)
    return rng.random((count, columns)) < rng.beta(0.3, 2.7, (GROUPS, columns))[groups]


def answers(count, columns, levels=5):
    """Codes, of which half are those of the row's group."""
    rng, groups = _groups(count)
    usual = rng.integers(levels, size=(GROUPS, columns))[groups]
    return np.where(rng.random(usual.shape) < 0.5, usual, rng.integers(levels, size=usual.shape))


def places(count):
    """Cities all over the globe, in radians."""
    rng, groups = _groups(count)
    cities = rng.uniform(-1, 1, (GROUPS, 2)) * [1.0, 2.8]
    spread = rng.uniform(0.002, 0.08, GROUPS)[groups, None]
    return cities[groups] + rng.normal(size=(count, 2)) * spread


def mixed_table(count, columns, missing):
    """Two numbers, a category and a boolean, and so on. All but the first column have gaps."""
    numbers, codes = profiles(count, columns), answers(count, columns)
    kinds = (
        lambda at: numbers[:, at],
        lambda at: np.exp(numbers[:, at] / 2),
        lambda at: np.array(list("abcde"))[codes[:, at]],
        lambda at: pd.array(codes[:, at] < 2, "boolean"),
    )
    table = pd.DataFrame({f"column {at}": kinds[at % 4](at) for at in range(columns)})
    is_missing = np.random.default_rng(1).random(table.shape) < missing
    is_missing[:, 0] = False
    return table.mask(is_missing)


def documents(count, columns, words=100):
    """TF-IDF rows. Words follow Zipf's law, and a third of them that of the row's topic."""
    rng, topics = _groups(count)
    rows = np.repeat(np.arange(count), rng.poisson(rng.gamma(4, words / 4, count)) + 1)
    ranks = (10 * (columns / 10 + 1) ** rng.random(len(rows)) - 10).astype(int)
    own = (ranks + rng.integers(columns, size=GROUPS)[topics[rows]]) % columns
    terms = np.where(rng.random(len(rows)) < 1 / 3, own, ranks)
    counts = sparse.csr_array((np.ones(len(rows)), (rows, terms)), (count, columns))
    rarity = 1 + np.log((1 + count) / (1 + np.bincount(counts.indices, minlength=columns)))
    counts.data *= rarity[counts.indices]
    return normalize(counts)


def gower_distances(table, fitted=None):
    """By the definition, a column at a time. The ranges are those of `fitted`."""
    sums, counts = np.zeros((2, len(table) * (len(table) - 1) // 2))
    for name, column in table.items():
        if column.dtype == np.float64:
            known = (table if fitted is None else fitted)[name]
            terms = pdist(column.to_numpy()[:, None], "cityblock") / (known.max() - known.min())
        else:
            codes = pd.factorize(column)[0]
            terms = pdist(np.where(codes < 0, np.nan, codes)[:, None], "cityblock")
        is_shared = ~np.isnan(terms)
        sums += np.where(is_shared, np.minimum(terms, 1), 0)
        counts += is_shared
    return sums / counts


def reference_distances(rows, metric):
    if metric == "gower":
        return gower_distances(rows)
    if metric == "haversine":
        return squareform(haversine_distances(rows), checks=False)
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return pdist(rows, metric.replace("manhattan", "cityblock"))
