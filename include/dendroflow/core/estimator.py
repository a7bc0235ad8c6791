"""`linkage` and `choose_k` as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from dendroflow.core.choice.choosing import MAX_K, Choice, choose_k
from dendroflow.core.models import Nearest
from dendroflow.core.precomputed import PRECOMPUTED, is_precomputed
from dendroflow.core.rows import Floats, Ints, metric_name
from dendroflow.core.trees import cut, linkage
from dendroflow.core.trees.constrained import constrained_linkage


class Clusterer(ClusterMixin, BaseEstimator):
    """Exact agglomerative clustering, which can choose the number of clusters.

    Args:
        n_clusters: A number cuts the tree there. With "auto" the tree's cuts join the candidates
            of `choose_k`, whose winner gives the labels. That may be another algorithm's
            partition, or a single cluster.
        max_clusters: The greatest number of clusters that "auto" tries.
        linkage: The tree's method, as for `dendroflow.linkage`. By default ward, or average
            where the metric is not euclidean.
        metric: euclidean, sqeuclidean, manhattan, cosine or precomputed.
        seed: For `choose_k`.

    Attributes:
        labels_: Each row's cluster: `cut(linkage_matrix_, n_clusters_)`.
        n_clusters_: The number of clusters.
        linkage_matrix_: The whole tree, as SciPy's linkage matrix. Where another algorithm won,
            rows merge within its clusters first.
        choice_: With "auto", the `Choice` that holds the evidence. Otherwise None.

    Example:
        >>> Clusterer(2).fit([[0], [1], [5], [6]]).predict([[2], [9]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        max_clusters: int = 20,
        linkage: str | None = None,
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
        metric = PRECOMPUTED if is_precomputed(self.metric) else metric_name(self.metric)
        method = self.linkage or ("ward" if metric == "euclidean" else "average")
        tree = linkage(rows, method, metric)
        # More clusters than distinct rows would part equal ones, which `predict` cannot.
        distinct = 1 + int(np.count_nonzero(tree[:, 2]))
        self.choice_: Choice | None = None
        if isinstance(self.n_clusters, str):
            self.choice_ = self._choose(rows, tree, distinct)
            self.n_clusters_ = self.choice_.k
            if not np.array_equal(cut(tree, self.n_clusters_), self.choice_.labels):
                tree = constrained_linkage(rows, self.choice_.labels, method, metric)
        else:
            self.n_clusters_ = min(int(self.n_clusters), distinct)
            if distinct < self.n_clusters:
                message = f"n_clusters is {self.n_clusters}, but X has {distinct} distinct rows"
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.linkage_matrix_, self.labels_ = tree, cut(tree, self.n_clusters_)
        self._model = None if metric == PRECOMPUTED else Nearest(rows.copy(), self.labels_, metric)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Gives each row the cluster of the nearest row that was fitted.

        Under a precomputed metric, X holds each row's distances to those.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return self._model.predict(rows) if self._model else self.labels_[rows.argmin(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.metric)
        return tags

    def _check_parameters(self, rows: int) -> None:
        if self.n_clusters != "auto" and not _is_whole(self.n_clusters, 1, rows):
            raise ValueError(
                f'n_clusters must be "auto" or from 1 to the {rows} rows, not {self.n_clusters!r}'
            )
        if not _is_whole(self.max_clusters, 2, MAX_K):
            raise ValueError(f"max_clusters must be from 2 to {MAX_K}, not {self.max_clusters!r}")
        if is_precomputed(self.metric) and self.n_clusters == "auto":
            raise ValueError(
                'with metric="precomputed", give n_clusters: choosing it needs the rows themselves'
            )

    def _choose(self, rows: Floats, tree: Floats, distinct: int) -> Choice:
        """Its clusters are numbered as `cut` numbers them."""
        ks = range(1, min(self.max_clusters, distinct, len(rows) - 1) + 1)
        cuts = {f"tree k={k}": cut(tree, k) for k in ks[1:]}
        choice = choose_k(rows, ks, cuts, metric=self.metric, seed=self.seed)
        labels, order = pd.factorize(choice.labels)
        return replace(choice, labels=labels, stability=choice.stability[order])


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
