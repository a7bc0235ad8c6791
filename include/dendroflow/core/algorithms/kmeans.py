"""k-means, from the better of two starts: Ward's clusters, and k-means++."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.cluster import KMeans

from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats
from dendroflow.core.trees import cut, linkage


def fit(fitter: Fitter, ks: Sequence[int]) -> Iterator[Nearest]:
    for k in ks:
        if k <= fitter.most_centres:
            yield Nearest.of_centres(fitter.once(best_kmeans, k).cluster_centers_)


def best_kmeans(fitter: Fitter, k: int) -> KMeans:
    rows, ward = fitter.model_rows, cut(fitter.once(_ward_tree), k)
    centres = np.array([rows[ward == cluster].mean(axis=0) for cluster in range(k)])
    starts = (KMeans(k, init=i, n_init=1, random_state=fitter.seed) for i in (centres, "k-means++"))
    return min((start.fit(rows) for start in starts), key=lambda model: model.inertia_)


def _ward_tree(fitter: Fitter) -> Floats:
    return linkage(fitter.model_rows, "ward", runner=fitter.runner)
