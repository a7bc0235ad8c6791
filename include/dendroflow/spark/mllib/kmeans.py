"""k-means, from k-means‖ or from centres that were found on a summary of the rows."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats
from dendroflow.spark.jvm.fits import kmeans
from dendroflow.spark.mllib.algorithm import MllibAlgorithm, Request
from dendroflow.spark.mllib.budget import Cost

_SUMMARY_STARTS = 3
_WARM_ITERATIONS = 3
_SPARSE_BELOW = 0.05


class MllibKMeans(MllibAlgorithm):
    def plain(self, request: Request) -> Nearest:
        rows = self.points.instances(collapsed=False)
        return Nearest.of_centres(kmeans(rows, request.k, request.iterations, request.seed, None))

    def quick(self, request: Request) -> Nearest:
        """k-means‖ too clusters a weighted summary first, but draws a new one for each k."""
        start = summary_centres(*self.points.summary, request.k, request.seed)
        rows = self.points.instances(collapsed=True)
        iterations = min(request.iterations, _WARM_ITERATIONS)
        return Nearest.of_centres(kmeans(rows, len(start), iterations, request.seed, start))

    def cost(self, request: Request) -> Cost:
        # k-means‖ keeps about 4k dense candidates, on the driver and again in each executor.
        return Cost(gigabytes=8 * request.k * self.points.columns * 8 / 1e9)


# On so few rows, threads cost more than they save, and would change the last digits.
@ThreadpoolController().wrap(limits=1)
def summary_centres(rows: Floats, weights: Floats, k: int, seed: int) -> Floats:
    """The best of a few greedy k-means++ starts on distinct rows."""
    local = KMeans(min(k, len(rows)), n_init=_SUMMARY_STARTS, random_state=seed % 2**32)
    packed = csr_array(rows) if np.count_nonzero(rows) < _SPARSE_BELOW * rows.size else rows
    return local.fit(packed, sample_weight=weights).cluster_centers_
