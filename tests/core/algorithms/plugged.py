"""Algorithms as a contributor would write them."""

from sklearn.cluster import AgglomerativeClustering, KMeans

from dendroflow.core.models import Nearest


def labels(fitter, ks):
    """Numbered from 1, as by SciPy, and with a row of noise."""
    for k in ks:
        found = AgglomerativeClustering(k, linkage="complete").fit_predict(fitter.points) + 1
        found[0] = -1
        yield found


def models(fitter, ks):
    for k in ks:
        yield Nearest.of_centres(
            KMeans(k, random_state=fitter.seed).fit(fitter.points).cluster_centers_
        )
