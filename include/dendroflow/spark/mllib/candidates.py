"""MLlib's fits as candidates for a nightly table."""

import logging
from collections.abc import Sequence

from dendroflow.core.algorithms import AlgorithmEntry
from dendroflow.core.models import ClusterModel
from dendroflow.spark.mllib.algorithm import ITERATIONS, Request
from dendroflow.spark.mllib.budget import FitError, refusal, time_limit
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet

BUDGET_SECONDS = 1800
SAMPLE_BUDGET_SECONDS = 120  # For a fit that is only one candidate among many.
BUDGET_GIGABYTES = 1
log = logging.getLogger(__name__)


def propose(
    folder: Folder,
    dataset: DataSet,
    entry: AlgorithmEntry,
    ks: Sequence[int],
    seed: int,
    most_rows: int | None = None,
) -> dict[int, ClusterModel]:
    """A model for each requested k whose fit ended within its budget."""
    # Imported late, since most tables never load MLlib.
    from dendroflow.spark.mllib.points import Points

    seconds, models = SAMPLE_BUDGET_SECONDS if most_rows else BUDGET_SECONDS, {}
    with Points(folder, dataset, most_rows) as points:
        algorithm, cores = entry.load()(points), points.context.defaultParallelism
        for k in ks:
            request = Request(k, ITERATIONS, seed, max(ks))
            try:
                if reason := refusal(algorithm.cost(request), seconds, BUDGET_GIGABYTES, cores):
                    raise FitError(reason)
                with time_limit(points.context, seconds):
                    models[k] = algorithm.quick(request)
            except FitError as error:
                log.warning("No %s with k = %d: %s", entry.title, k, error)
    return models
