"""Algorithms as a contributor would write them."""

from sklearn.cluster import AgglomerativeClustering, KMeans

from dendroflow.core.models import Nearest


def labels(rows, ks, seed):
    """Numbered from 1, as by SciPy, and with a row of noise."""
    for k in ks:
        found = AgglomerativeClustering(k, linkage="complete").fit_predict(rows) + 1
        found[0] = -1
        yield found


def models(rows, ks, seed):
    for k in ks:
        yield Nearest.of_centres(KMeans(k, random_state=seed).fit(rows).cluster_centers_)
