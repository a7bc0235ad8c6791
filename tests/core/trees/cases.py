import numpy as np
from scipy.spatial.distance import pdist

from dendroflow.core.trees.methods import METHODS

DEFINED = [
    (method, metric)
    for method in METHODS
    for metric in ("euclidean", "sqeuclidean", "manhattan", "cosine")
    if metric == "euclidean" or method in METHODS[:4]
]


def distances(rows, metric="euclidean"):
    return pdist(rows, metric.replace("manhattan", "cityblock"))


def blobs(count, columns, seed=0):
    """Clusters of unequal size and spread, with no tied distances."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(5, count, p=[0.5, 0.25, 0.15, 0.08, 0.02])
    noise = rng.normal(size=(count, columns)) * rng.uniform(0.1, 1, 5)[labels, None]
    return rng.normal(scale=3, size=(5, columns))[labels] + noise


def lattice(count, columns, side=4, seed=0):
    """Repeated rows and many tied distances."""
    return np.random.default_rng(seed).integers(1, side + 1, (count, columns)).astype(float)


def assert_same_tree(tree, expected, rtol=1e-9):
    np.testing.assert_array_equal(tree[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=rtol, atol=1e-14)
