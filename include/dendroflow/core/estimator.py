"""`linkage` and `choose_k` as a scikit-learn estimator."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from dendroflow.core.choice.choosing import MAX_K, Choice, choose_k
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage
from dendroflow.core.trees.nearest import NearestRows


class Clusterer(ClusterMixin, BaseEstimator):
    """Exact agglomerative clustering, which can choose the number of clusters.

    Args:
        n_clusters: A number cuts the tree there. With "auto" the tree's cuts join the candidates
            of `choose_k`, whose winner gives the labels. That may be another algorithm's
            partition, or a single cluster.
        max_clusters: The greatest number of clusters that "auto" tries.
        linkage: The tree's method, as for `dendroflow.linkage`.
        metric: euclidean, sqeuclidean, manhattan or cosine.
        seed: For `choose_k`.

    Attributes:
        labels_: Each row's cluster, from 0.
        n_clusters_: The number of clusters.
        linkage_matrix_: The whole tree, as SciPy's linkage matrix.
        choice_: With "auto", the `Choice` that holds the evidence. Otherwise None.
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        max_clusters: int = 20,
        linkage: str = "average",
        metric: str = "euclidean",
        seed: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.linkage = linkage
        self.metric = metric
        self.seed = seed

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64, order="C", ensure_min_samples=2)
        self._check_parameters(len(rows))
        self.linkage_matrix_ = linkage(rows, self.linkage, self.metric)
        if isinstance(self.n_clusters, str):
            self.choice_: Choice | None = self._choose(rows)
            self.labels_ = self.choice_.labels
        else:
            self.choice_, self.labels_ = None, cut(self.linkage_matrix_, self.n_clusters)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self._fitted_rows = NearestRows(rows, self.metric)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Gives each row the cluster of the nearest row that was fitted."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return self.labels_[self._fitted_rows.find(rows)[0]]

    def _check_parameters(self, rows: int) -> None:
        if self.n_clusters != "auto" and not _is_whole(self.n_clusters, 1, rows):
            raise ValueError(
                f'n_clusters must be "auto" or from 1 to the {rows} rows, not {self.n_clusters!r}'
            )
        if not _is_whole(self.max_clusters, 2, MAX_K):
            raise ValueError(f"max_clusters must be from 2 to {MAX_K}, not {self.max_clusters!r}")
        if self.metric == "precomputed":
            raise ValueError("metric cannot be precomputed: pass distances to dendroflow.linkage")

    def _choose(self, rows: Floats) -> Choice:
        # More clusters than distinct rows would part equal ones.
        places = 1 + int(np.count_nonzero(self.linkage_matrix_[:, 2]))
        ks = range(1, min(self.max_clusters, places, len(rows) - 1) + 1)
        cuts = {f"tree k={k}": cut(self.linkage_matrix_, k) for k in ks[1:]}
        return choose_k(rows, ks, cuts, metric=self.metric, seed=self.seed)


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
