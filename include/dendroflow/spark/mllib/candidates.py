"""MLlib's fits as candidates for a nightly table."""

import logging
from collections.abc import Sequence

from dendroflow.core.models import ClusterModel, Nearest
from dendroflow.spark.mllib.algorithms import Request, definition
from dendroflow.spark.mllib.budget import FitError, refusal, time_limit
from dendroflow.spark.mllib.models import Mixture, Model, Splits
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.session import get_spark
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet

ITERATIONS = 20
MIXTURE_ROWS = 50_000
BUDGET_SECONDS = 1800
SAMPLE_BUDGET_SECONDS = 120  # For a fit that is only one candidate among many.
BUDGET_GIGABYTES = 1
log = logging.getLogger(__name__)


def propose(
    folder: Folder,
    dataset: DataSet,
    algorithm: str,
    ks: Sequence[int],
    seed: int,
    most_rows: int | None = None,
) -> dict[int, ClusterModel]:
    """A model for each requested k whose fit ended within its budget."""
    chosen, models = definition(algorithm), {}
    fit, cores = chosen.quick or chosen.plain, get_spark().sparkContext.defaultParallelism
    seconds = SAMPLE_BUDGET_SECONDS if most_rows else BUDGET_SECONDS
    with Points(get_spark(), folder, dataset, most_rows) as points:
        for k in ks:
            request = Request(k, ITERATIONS, seed, max(ks), MIXTURE_ROWS)
            cost = chosen.cost(points, request)
            try:
                if reason := refusal(cost, seconds, BUDGET_GIGABYTES, cores):
                    raise FitError(reason)
                with time_limit(points.context, seconds):
                    models[k] = _assigner(fit(points, request))
            except FitError as error:
                log.warning("No %s with k = %d: %s", chosen.title, k, error)
    return models


def _assigner(model: Model) -> ClusterModel:
    if isinstance(model, Mixture):
        return model.gaussians
    return model.descent if isinstance(model, Splits) else Nearest.of_centres(model.centres)
