"""A Gaussian mixture with full covariances, on a sample of a large table."""

from dendroflow.spark.mllib.algorithms import Algorithm, Cost, Request
from dendroflow.spark.mllib.mixture import MixtureFitter
from dendroflow.spark.mllib.models import Mixture
from dendroflow.spark.mllib.points import Points

_COPIES = 10  # Of the covariances: sent, factorised, summed and returned.
_OPERATIONS_A_SECOND = 2.5e9  # More than the JVM reaches, so that no feasible fit is skipped.


def plain(points: Points, request: Request) -> Mixture:
    size = request.mixture_rows
    fitter = points.once(("mixture", size), lambda: MixtureFitter(points, size))
    return fitter.fit(request.k, request.iterations, request.seed)


def _cost(points: Points, request: Request) -> Cost:
    cells = request.k * points.columns**2
    step = cells * (3 * min(points.rows, request.mixture_rows) + 10 * points.columns)
    return Cost(_COPIES * cells * 8 / 1e9, request.iterations * step / _OPERATIONS_A_SECOND)


ALGORITHM = Algorithm("Gaussian mixture", plain, cost=_cost, best="bic")
