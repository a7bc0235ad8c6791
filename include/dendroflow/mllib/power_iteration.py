"""Power iteration clustering: MLlib iterates, and its vectors serve every k.

Lin and Cohen's one vector keeps few clusters apart, so MLlib also iterates several random ones,
as disjoint copies of the graph in one run. Modularity picks between the two partitions.
"""

import warnings
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dendroflow.core.indexes.partitions import totals
from dendroflow.core.rows import Floats, Ints
from dendroflow.mllib import jvm
from dendroflow.mllib.graphs import modularity

UNLABELLED = -1
_FRAGMENT = 0.05  # Of the size that a cluster would have.
# More copies or steps cost time in proportion, and gave no better clusters.
_MOST_COPIES, _COPY_STEPS = 16, 12
_COPIED_EDGES = 1_000_000
_EDGES_A_PARTITION = 500_000
_APART = 1000  # Keeps k-means from joining separate pieces.

Ending = Literal["converged", "oscillating", "unfinished"]


class Partition(NamedTuple):
    labels: Ints
    modularity: float
    source: str
    ending: Ending


class Clusterer:
    """Nodes without an edge, or in a tiny piece that no edge joins to the rest, get no label."""

    def __init__(self, spark: SparkSession, graph: csr_array, most_k: int, iterations: int) -> None:
        self._spark, self._most_k, self._iterations = spark, most_k, iterations
        pieces = connected_components(graph, directed=False)[1]
        sizes = np.bincount(pieces)
        least = max(_FRAGMENT * min(sizes.max(), len(pieces) / most_k), 2)
        self._is_kept = sizes[pieces] >= least
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        self._pieces = ranks[pieces][self._is_kept]
        self.piece_count = int(self._pieces.max()) + 1
        # MLlib takes a degree under 2e-16 for that.
        self._graph = graph[self._is_kept][:, self._is_kept] / graph.data.max()
        self._degrees = self._graph.sum(axis=1)[:, None]

    def partition(self, k: int) -> Partition:
        if k <= self.piece_count:
            # The iteration's limit is constant on each piece, however long it takes to get there.
            return self._scored(np.minimum(self._pieces, k - 1), "separate pieces", "converged")
        (degree, first), (directions, second) = self._degree_vector, self._directions
        spectral = np.column_stack([self._levels, directions[:, : k - self.piece_count]])
        spectral /= np.linalg.norm(spectral, axis=1, keepdims=True)
        candidates = (
            self._scored(self._k_means(degree, k), "the degree vector", first),
            self._scored(self._k_means(spectral, k), "random vectors", second),
        )
        return max(candidates, key=lambda each: each.modularity)

    @cached_property
    def _degree_vector(self) -> tuple[Floats, Ending]:
        vector = iterate(self._spark, self._graph, self._iterations)
        # The mean of two steps cancels the swing of a bipartite graph.
        steady = self._centred(vector + self._walk(vector))
        return steady / (np.abs(steady).max() or 1), self._ending(vector)

    @cached_property
    def _directions(self) -> tuple[Floats, Ending]:
        """What the random vectors span, in the order of how slowly it fades."""
        copies = max(min(self._most_k + 6, _MOST_COPIES, 2 * _COPIED_EDGES // self._graph.nnz), 1)
        vectors = iterate(self._spark, self._graph, min(self._iterations, _COPY_STEPS), copies)
        roots = np.sqrt(self._degrees)
        basis, strengths, _ = np.linalg.svd(roots * self._centred(vectors), full_matrices=False)
        basis = basis[:, strengths > 1e-13 * np.linalg.norm(roots * vectors)] / roots
        order = np.linalg.eigh(basis.T @ (self._graph @ basis))[1][:, ::-1]
        return basis @ order, self._ending(vectors)

    @cached_property
    def _volumes(self) -> Floats:
        return totals(self._pieces, self._degrees[:, 0], self.piece_count)[self._pieces, None]

    @cached_property
    def _levels(self) -> Floats:
        """The constant vector of each node's piece, on the scale of `_directions`."""
        return 1 / np.sqrt(self._volumes)

    def _centred(self, vectors: Floats) -> Floats:
        sums = np.zeros((self.piece_count, vectors.shape[1]))
        np.add.at(sums, self._pieces, vectors * self._degrees)
        return vectors - sums[self._pieces] / self._volumes

    def _walk(self, vectors: Floats) -> Floats:
        return self._graph @ vectors / self._degrees

    def _ending(self, vectors: Floats) -> Ending:
        """MLlib stops once its steps are all one size, as they also are in an endless swing."""
        once = self._walk(vectors)
        twice = self._walk(once)
        now, once, twice = (each / np.abs(each).sum() for each in (vectors, once, twice))
        pairs = (now, once), (once, twice), (now, twice)
        step, next_step, both = (np.abs(a - b).sum() for a, b in pairs)
        tolerance = max(1e-5 / vectors.size, 1e-8)
        if tolerance < step > 2 * both:
            return "oscillating"
        return "converged" if abs(step - next_step) <= tolerance else "unfinished"

    def _k_means(self, features: Floats, k: int) -> Ints:
        rows = np.column_stack([features, _APART * self._pieces])
        tolerance = 1e-4 / _APART**2  # It is relative to the variance, which the pieces inflate.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kmeans = KMeans(min(k, len(rows)), n_init=5, random_state=0, tol=tolerance)
            labels = kmeans.fit_predict(rows)
        return np.unique(labels, return_inverse=True)[1]

    def _scored(self, labels: Ints, source: str, ending: Ending) -> Partition:
        everyone = np.full(len(self._is_kept), UNLABELLED)
        everyone[self._is_kept] = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[
            labels
        ]
        return Partition(everyone, modularity(self._graph, labels), source, ending)


def iterate(
    spark: SparkSession, graph: csr_array, iterations: int, copies: int | None = None
) -> Floats:
    """MLlib's vectors, a column each: `copies` from random starts, or else one from the degrees.

    These are the steps of its `PowerIterationClustering`, which returns only labels for one k.
    """
    nodes, upper, width = graph.shape[0], triu(graph).tocoo(), copies or 1
    edges = spark.createDataFrame(pa.table({"i": upper.row, "j": upper.col, "w": upper.data}))
    copied = edges.crossJoin(spark.range(0, width * nodes, nodes, 1).hint("broadcast"))
    tasks = max(2, upper.nnz * width // _EDGES_A_PARTITION)
    triples = copied.selectExpr("i + id AS a", "j + id AS b", "w").repartition(tasks, "a")

    java: Any = spark._jvm
    codes = java.org.apache.spark.sql.Encoders
    long, double = codes.scalaLong(), codes.scalaDouble()
    steps = getattr(
        getattr(jvm.clustering(spark.sparkContext), "PowerIterationClustering$"), "MODULE$"
    )
    with jvm.leaving_nothing_cached(spark.sparkContext):
        walk = steps.normalize(getattr(triples._jdf, "as")(codes.tuple(long, long, double)).rdd())
        start = steps.randomInit(walk) if copies else steps.initDegreeVector(walk)
        ended = steps.powerIter(start, iterations)
        pairs = spark._jsparkSession.createDataset(ended, codes.tuple(long, double)).toDF()
        ids, values = (each.to_numpy() for each in DataFrame(pairs, spark).toArrow().columns)
    vectors = np.zeros(width * nodes)
    vectors[ids] = values
    return vectors.reshape(width, nodes).T
