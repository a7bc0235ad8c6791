"""`linkage` and `choose_k` as a scikit-learn estimator."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dendroflow.core.choice.choosing import MAX_K, Choice, choose_k
from dendroflow.core.fitted_clusters import (
    ClustersOfCodes,
    ClustersOfDistances,
    ClustersOfRows,
    ClustersWithoutCentres,
)
from dendroflow.core.metrics import (
    METRICS,
    Rows,
    embed,
    has_centroids,
    is_sparse,
    metric_name,
    reader,
)
from dendroflow.core.metrics.column_codes import as_frame
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.precomputed import PRECOMPUTED, is_precomputed
from dendroflow.core.rows import Floats, Ints, as_rows
from dendroflow.core.trees import cut, linkage
from dendroflow.core.trees.constrained import constrained_linkage

# Weights are turned into at most this many rows for `choose_k`, unless X has more.
_REPEATED_ROWS = 100_000


class Clusterer(ClusterMixin, BaseEstimator):
    """Exact agglomerative clustering, which can choose the number of clusters.

    Args:
        n_clusters: A number cuts the tree there. With "auto" the tree's cuts join the candidates
            of `choose_k`, whose winner gives the labels. That may be another algorithm's
            partition, or a single cluster.
        distance_threshold: In place of a number of clusters: no merge at this height or above
            is made. `n_clusters` is then None, or left as it is.
        max_clusters: The greatest number of clusters that "auto" tries.
        linkage: The tree's method, as for `dendroflow.linkage`. By default ward, or average
            where the metric is not euclidean.
        metric: As for `dendroflow.linkage`. Hamming, Jaccard, Gower, precomputed distances and
            sparse rows give no centres, which "auto" needs.
        seed: For `choose_k`.

    Attributes:
        labels_: Each row's cluster, a cut of `linkage_matrix_`. They are numbered as `cut` does, by
            their first rows, or with "auto" as `choose_k` does, from the largest.
        n_clusters_: The number of clusters.
        cluster_centers_: Each cluster's weighted mean, where there are centres.
        linkage_matrix_: The whole tree, as SciPy's linkage matrix. Where another algorithm won,
            rows merge within its clusters first. Rows of weight 0 are not in it.
        choice_: With "auto", the `Choice` that holds the evidence. Otherwise None.

    Example:
        >>> Clusterer(2).fit([[0], [1], [5], [6]]).predict([[2], [9]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        n_clusters: int | str | None = "auto",
        *,
        distance_threshold: float | None = None,
        max_clusters: int = 20,
        linkage: str | None = None,
        metric: str = "euclidean",
        seed: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.max_clusters = max_clusters
        self.linkage = linkage
        self.metric = metric
        self.seed = seed

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Weights act as repeats of the rows. A row of weight 0 is labelled as a new row is."""
        metric = PRECOMPUTED if is_precomputed(self.metric) else metric_name(self.metric)
        given = self._validated(X, metric, ensure_min_samples=2)
        weights = _as_weights(sample_weight, given.shape[0])
        places = np.flatnonzero(weights)
        if len(places) < 2:
            raise ValueError("sample_weight must be above zero for at least 2 rows")
        has_centres = metric != PRECOMPUTED and has_centroids(given, metric)
        self._check_parameters(len(places), has_centres)
        weights, is_whole = weights[places], len(places) == given.shape[0]
        self._clusters: ClustersWithoutCentres | ClustersOfRows
        self._read: Callable[[Any], Rows]
        self.__dict__.pop("cluster_centers_", None)
        if metric == PRECOMPUTED:
            rows, self._read = given if is_whole else given[places], np.asarray
            labels = self._cluster(rows if is_whole else rows[:, places], weights, PRECOMPUTED)
            self._clusters = ClustersOfDistances(rows, labels, weights, places)
        else:
            rows = given.iloc[places] if isinstance(given, pd.DataFrame) else given[places]
            labels, self._read = self._cluster(rows, weights, metric), reader(rows, metric)
            if has_centres:
                self._clusters = ClustersOfRows(rows, labels, weights, metric)
                self.cluster_centers_ = self._clusters.centres
            else:
                self._clusters = ClustersOfCodes(self._read(rows), labels, weights, metric)
        self._metric, self._is_sparse = metric, is_sparse(given)
        self.labels_ = labels if is_whole else self._clusters.predict(self._read(given))
        self.labels_[places], self.n_clusters_ = labels, int(labels.max()) + 1
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Gives each row the cluster of the nearest row that was fitted.

        Under a precomputed metric, X holds each row's distances to those.
        """
        rows = self._new_rows(X)
        return self._clusters.predict(rows)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's share in each cluster, which is greatest in the one that `predict` gives.

        It falls as exp(−d² / 2σ²) with the distance d to the cluster's nearest fitted row, where
        σ² is the variance within the clusters. So it measures closeness, and is not calibrated.
        """
        rows = self._new_rows(X)
        squares = self._clusters.squares_to_nearest(rows)
        excess = squares - squares.min(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            odds = np.exp(-excess / max(2 * self._clusters.variance, np.finfo(float).tiny))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the sum of squared distances to the centres of the rows' clusters, as in KMeans."""
        rows = self._new_rows(X)
        weights = _as_weights(sample_weight, rows.shape[0])
        return -float(weights @ self._clusters.squares_to_centre(rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.metric)
        metric = str(self.metric).lower()
        is_cut = self.n_clusters != "auto" or self.distance_threshold is not None
        tags.input_tags.sparse = is_cut and metric not in (PRECOMPUTED, "haversine", "gower")
        tags.input_tags.allow_nan = metric == "gower"
        tags.input_tags.categorical = tags.input_tags.string = metric == "gower"
        return tags

    def _validated(self, X: Any, metric: str, reset: bool = True, **checks: Any) -> Any:
        if metric in ("gower", "hamming") and not is_sparse(X):  # These take words too.
            table = as_frame(X)
            validate_data(self, X, reset=reset, skip_check_array=True)
            return table
        formats = "csr" if metric != PRECOMPUTED else False
        dtype = "numeric" if metric == "jaccard" else np.float64
        return validate_data(
            self, X, reset=reset, accept_sparse=formats, dtype=dtype, order="C", **checks
        )

    def _new_rows(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        given = self._validated(X, self._metric, reset=False)
        if is_sparse(given) != self._is_sparse:
            given = csr_array(as_rows(given)) if self._is_sparse else given.toarray()
        return self._read(given)

    def _check_parameters(self, rows: int, has_centres: bool) -> None:
        if not _is_whole(self.max_clusters, 2, MAX_K):
            raise ValueError(f"max_clusters must be from 2 to {MAX_K}, not {self.max_clusters!r}")
        if (threshold := self.distance_threshold) is not None:
            if not (isinstance(threshold, Real) and threshold >= 0):
                raise ValueError(f"distance_threshold must be 0 or more, not {threshold!r}")
            if self.n_clusters not in ("auto", None):
                raise ValueError("give distance_threshold or a number as n_clusters, not both")
        elif self.n_clusters != "auto" and not _is_whole(self.n_clusters, 1, rows):
            raise ValueError(
                f'n_clusters must be "auto" or from 1 to the {rows} rows, not {self.n_clusters!r}'
            )
        elif not has_centres and self.n_clusters == "auto":
            raise ValueError(
                "with sparse rows, or the metrics hamming, jaccard, gower and precomputed, give "
                "n_clusters or distance_threshold: choosing needs dense rows of coordinates"
            )

    def _cluster(self, rows: Any, weights: Floats, metric: str) -> Ints:
        """Sets the tree and the choice, and returns the labels."""
        method = self.linkage or ("ward" if metric == "euclidean" else "average")
        self.linkage_matrix_ = tree = linkage(rows, method, metric, weights=weights)
        self.choice_: Choice | None = None
        # More clusters than distinct rows would part equal ones, which `predict` cannot.
        distinct = 1 + int(np.count_nonzero(tree[:, 2]))
        if self.distance_threshold is not None:
            labels = cut(tree, height=np.nextafter(self.distance_threshold, 0))
        elif isinstance(self.n_clusters, Integral):
            if distinct < (k := int(self.n_clusters)):
                message = f"n_clusters is {k}, but X has {distinct} distinct rows"
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
            labels = cut(tree, min(k, distinct))
        else:
            self.choice_ = self._choose(rows, metric, _repeats(weights), tree, distinct)
            labels = self.choice_.labels
            if not np.array_equal(cut(tree, self.choice_.k), pd.factorize(labels)[0]):
                self.linkage_matrix_ = constrained_linkage(rows, labels, method, metric, weights)
        return labels

    def _choose(
        self, rows: Floats, metric: str, picks: Ints, tree: Floats, distinct: int
    ) -> Choice:
        """It is made on the rows at `picks`. The others join their nearest."""
        ks = range(1, min(self.max_clusters, distinct, len(picks) - 1) + 1)
        cuts = {f"tree k={k}": cut(tree, k)[picks] for k in ks[1:]}
        choice = choose_k(rows[picks], ks, cuts, metric=metric, seed=self.seed)
        labels = np.full(len(rows), -1)
        labels[picks] = choice.labels
        points = embed(rows, metric).points if METRICS[metric].is_spherical else rows
        order, labels = np.unique(fill_unlabelled(points, labels), return_inverse=True)
        return replace(choice, labels=labels, k=len(order), stability=choice.stability[order])


def _as_weights(given: ArrayLike | None, rows: int) -> Floats:
    if given is None or isinstance(given, Real):
        given = np.full(rows, 1 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or weights.min() < 0:
        raise ValueError(f"sample_weight must have a number, 0 or more, for each of {rows} rows")
    return np.asarray(weights)


def _repeats(weights: Floats) -> Ints:
    """Each row's place, as often as its weight says. Other weights than counts are rounded."""
    total = weights.sum()
    are_counts = (weights % 1 == 0).all() and total <= max(_REPEATED_ROWS, len(weights))
    ends = np.cumsum(weights) * (1 if are_counts else len(weights) / total)
    return np.repeat(np.arange(len(weights)), np.diff(ends.round(), prepend=0).astype(np.int64))


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
