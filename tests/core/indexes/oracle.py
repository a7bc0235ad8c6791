"""The indexes by brute force, straight from their definitions."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

METRICS = "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine"


def brute_force(X, labels, metric="euclidean"):
    X, labels = np.asarray(X, dtype=float), np.asarray(labels)
    if metric == "cosine":
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    metric = {"manhattan": "cityblock"}.get(metric, metric)
    D = cdist(X, X, metric)
    np.fill_diagonal(D, 0)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    n, k = len(X), len(groups)
    pairs = [(a, b) for a in range(k) for b in range(k) if a != b]
    centroids = np.array([X[group].mean(axis=0) for group in groups])
    between = cdist(centroids, centroids, metric)
    spokes = [cdist(X[g], c[None], metric)[:, 0] for g, c in zip(groups, centroids, strict=True)]
    inter, intra = np.mean([between[pair] for pair in pairs]), np.concatenate(spokes).mean()
    within = sum(((X[g] - c) ** 2).sum() for g, c in zip(groups, centroids, strict=True))
    total = ((X - X.mean(axis=0)) ** 2).sum()

    def block(a, b):
        return D[np.ix_(groups[a], groups[b])]

    sizes = [len(group) for group in groups]
    inner = [block(a, a).sum() / (m * (m - 1)) for a, m in enumerate(sizes) if m > 1]
    likeness = [
        max((spokes[a].mean() + spokes[b].mean()) / between[a, b] for b in range(k) if b != a)
        for a in range(k)
    ]
    return {
        "silhouette": np.mean([_silhouette(D[row], row, groups) for row in range(n)]),
        "dunn_average": min(block(*pair).mean() for pair in pairs) / max(inner),
        "dunn": min(block(*pair).min() for pair in pairs)
        / max(block(a, a).max() for a in range(k)),
        "bd_silhouette": (inter - intra) / max(inter, intra),
        "bd_dunn": min(between[pair] for pair in pairs) / np.concatenate(spokes).max(),
        "davies_bouldin": np.mean(likeness),
        "calinski_harabasz": (total - within) / within * (n - k) / (k - 1),
        "cohesion": within / n,
        "connectivity": _connectivity(D, labels, groups),
    }


def _silhouette(distances, row, groups):
    own = next(group for group in groups if row in group)
    if len(own) == 1:
        return 0.0
    a = distances[own].sum() / (len(own) - 1)
    b = min(distances[group].mean() for group in groups if group is not own)
    return (b - a) / max(a, b)


def _connectivity(D, labels, groups):
    nearest = np.argsort(D + np.diag(np.full(len(D), np.inf)), axis=1)[:, : min(10, len(D) - 1)]
    strengths = 1 / (1 + np.arange(nearest.shape[1]))
    kept = np.average(labels[nearest] == labels[:, None], axis=1, weights=strengths)
    return np.mean([kept[group].mean() for group in groups])


def textbook_bic(X, labels):
    """Of the labelled rows under one maximum-likelihood Gaussian for each cluster."""
    n, d = X.shape
    deviance = 0.0
    for label in np.unique(labels):
        rows = X[labels == label]
        density = multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True))
        deviance -= 2 * (density.logpdf(rows) + np.log(len(rows) / n)).sum()
    return deviance + len(np.unique(labels)) * (1 + d + d * (d + 1) / 2) * np.log(n)
