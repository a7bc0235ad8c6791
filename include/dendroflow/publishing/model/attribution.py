"""Asks a model which columns put a row in its cluster, and not in the second-best."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import apply_plan, read_scores
from dendroflow.publishing.model.table_model import TableModel

_TINY = 1e-300
_MEASURABLE = 1e-100
_HALVINGS = 30


class Attribution(NamedTuple):
    second: int
    probability: float
    weights: dict[str, float]
    """Of the columns that speak for the row's own cluster. They sum to 1."""


def attribute(model: TableModel, rows: pa.Table, clusters: Ints, row: int) -> Attribution:
    """For one of some labelled `rows`, which hold examples of every published cluster.

    A column's weight is how far the log-odds of the two clusters fall, on average, when it takes
    the values of the second's rows.
    """
    plan, features, own = model.metadata.plan, model.metadata.features, int(clusters[row])
    points = apply_plan(plan, rows).points
    point, shares = points[row], model.probabilities(rows[row : row + 1], points[row : row + 1])
    distances = np.linalg.norm((points - point)[:, features], axis=1)
    # Far from every other cluster, the probabilities are all zero.
    second = max(
        shares.keys() - {own}, key=lambda id_: (shares[id_][0], -distances[clusters == id_].min())
    )
    examples = points[clusters == second]
    nearest = examples[distances[clusters == second].argmin()]
    both = [list(shares).index(own), list(shares).index(second)]

    def log_odds(at: Floats) -> Floats:
        found = model.hierarchy.probabilities(np.ascontiguousarray(at[:, features]))[1][:, both]
        return np.asarray(np.log(np.maximum(found, _TINY)) @ [1, -1])

    for _ in range(_HALVINGS):
        if (start := log_odds(point[None])[0]) < -np.log(_MEASURABLE):
            break
        point = (point + nearest) / 2
    falls, fitted = {}, set(features)
    scores = read_scores(plan, rows[row : row + 1]).columns[:, 0]
    for (name, columns), score in zip(plan.feature_slices.items(), scores, strict=True):
        if columns.start in fitted and not np.isnan(score):  # An unknown value is no reason.
            changed = np.tile(point, (len(examples), 1))
            changed[:, columns] = examples[:, columns]
            falls[name] = float(start - log_odds(changed).mean())
    total = sum(fall for fall in falls.values() if fall > 0)
    weights = {name: fall / total for name, fall in falls.items() if fall > 0}
    return Attribution(second, float(shares[second][0]), weights)
