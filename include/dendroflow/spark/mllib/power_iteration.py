"""Power iteration clustering: MLlib iterates, and its vectors serve every k.

Lin and Cohen's one vector keeps few clusters apart, so MLlib also iterates several random ones,
as disjoint copies of the graph in one run. Modularity picks between the two partitions.
"""

import warnings
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dendroflow.core.graphs import modularity
from dendroflow.core.indexes.partitions import totals
from dendroflow.core.rows import Floats, Ints
from dendroflow.spark.jvm.fits import power_iteration
from dendroflow.spark.session import get_spark

UNLABELLED = -1
_LEAST_COMPONENT = 0.05  # Of the size that a cluster would have.
# More copies or steps cost time in proportion, and gave no better clusters.
_MOST_COPIES, _COPY_STEPS = 16, 12
_COPIED_EDGES = 1_000_000
_EDGES_A_PARTITION = 500_000
_COMPONENT_GAP = 1000  # Keeps k-means from joining separate components.

Convergence = Literal["converged", "oscillating", "unfinished"]


class Partition(NamedTuple):
    labels: Ints
    modularity: float
    source: str
    convergence: Convergence


class GraphPartitioner:
    """Nodes without an edge, or in a tiny connected component, get no label."""

    def __init__(self, graph: csr_array, most_k: int, iterations: int) -> None:
        self._most_k, self._iterations = most_k, iterations
        components = connected_components(graph, directed=False)[1]
        sizes = np.bincount(components)
        least = max(_LEAST_COMPONENT * min(sizes.max(), len(components) / most_k), 2)
        self._is_kept = sizes[components] >= least
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        self._components = ranks[components][self._is_kept]
        self.component_count = int(self._components.max()) + 1
        # MLlib takes a degree under 2e-16 for that.
        self._graph = graph[self._is_kept][:, self._is_kept] / graph.data.max()
        self._degrees = self._graph.sum(axis=1)[:, None]
        volumes = totals(self._components, self._degrees[:, 0], self.component_count)
        self._volumes = volumes[self._components, None]

    def partition(self, k: int) -> Partition:
        if k <= self.component_count:
            # The iteration's limit is constant on each component, however slowly it converges.
            return self._scored(np.minimum(self._components, k - 1), "separate pieces", "converged")
        (degree, first), (ritz, second) = self._degree_vector, self._ritz_vectors
        constant = 1 / np.sqrt(self._volumes)  # On each component, at the Ritz vectors' scale.
        spectral = np.column_stack([constant, ritz[:, : k - self.component_count]])
        spectral /= np.linalg.norm(spectral, axis=1, keepdims=True)
        candidates = (
            self._scored(self._k_means(degree, k), "the degree vector", first),
            self._scored(self._k_means(spectral, k), "random vectors", second),
        )
        return max(candidates, key=lambda each: each.modularity)

    @cached_property
    def _degree_vector(self) -> tuple[Floats, Convergence]:
        vector = iterate(self._graph, self._iterations)
        # The mean of two steps cancels the oscillation of a bipartite graph.
        steady = self._centred(vector + self._walk(vector))
        return steady / (np.abs(steady).max() or 1), self._convergence(vector)

    @cached_property
    def _ritz_vectors(self) -> tuple[Floats, Convergence]:
        """What the random vectors span, in the order of how slowly it decays."""
        copies = max(min(self._most_k + 6, _MOST_COPIES, 2 * _COPIED_EDGES // self._graph.nnz), 1)
        vectors = iterate(self._graph, min(self._iterations, _COPY_STEPS), copies)
        roots = np.sqrt(self._degrees)
        basis, strengths, _ = np.linalg.svd(roots * self._centred(vectors), full_matrices=False)
        basis = basis[:, strengths > 1e-13 * np.linalg.norm(roots * vectors)] / roots
        order = np.linalg.eigh(basis.T @ (self._graph @ basis))[1][:, ::-1]
        return basis @ order, self._convergence(vectors)

    def _centred(self, vectors: Floats) -> Floats:
        sums = np.zeros((self.component_count, vectors.shape[1]))
        np.add.at(sums, self._components, vectors * self._degrees)
        return vectors - sums[self._components] / self._volumes

    def _walk(self, vectors: Floats) -> Floats:
        return self._graph @ vectors / self._degrees

    def _convergence(self, vectors: Floats) -> Convergence:
        """MLlib stops once its steps are all one size, as they also are when it oscillates."""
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
        rows = np.column_stack([features, _COMPONENT_GAP * self._components])
        tolerance = 1e-4 / _COMPONENT_GAP**2  # Relative to the variance, which the gaps inflate.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kmeans = KMeans(min(k, len(rows)), n_init=5, random_state=0, tol=tolerance)
            labels = kmeans.fit_predict(rows)
        return np.unique(labels, return_inverse=True)[1]

    def _scored(self, labels: Ints, source: str, convergence: Convergence) -> Partition:
        all_labels = np.full(len(self._is_kept), UNLABELLED)
        ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        all_labels[self._is_kept] = ranks[labels]
        return Partition(all_labels, modularity(self._graph, labels), source, convergence)


def iterate(graph: csr_array, iterations: int, copies: int | None = None) -> Floats:
    """MLlib's vectors, a column each: `copies` from random starts, or else one from the degrees."""
    spark = get_spark()
    nodes, upper, width = graph.shape[0], triu(graph).tocoo(), copies or 1
    edges = spark.createDataFrame(pa.table({"i": upper.row, "j": upper.col, "w": upper.data}))
    copied = edges.crossJoin(spark.range(0, width * nodes, nodes, 1).hint("broadcast"))
    tasks = max(2, upper.nnz * width // _EDGES_A_PARTITION)
    triples = copied.selectExpr("i + id AS a", "j + id AS b", "w").repartition(tasks, "a")
    ids, values = power_iteration(triples, iterations, is_random=bool(copies))
    vectors = np.zeros(width * nodes)
    vectors[ids] = values
    return vectors.reshape(width, nodes).T
