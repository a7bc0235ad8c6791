"""The EM algorithm, for any mixture whose log densities are linear in some features of a row."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dendroflow.core.rows import Floats, Ints

_MOST_STEPS = 60
_TOLERANCE = 1e-3
"""EM stops once a step gains less than this log-likelihood a row."""
_LEAST_LOG = -60.0
"""Smaller shares would make products slow, as numbers below the normal range do."""

Parameters = TypeVar("Parameters")


class Components(NamedTuple, Generic[Parameters]):
    """A component's log density at a row is `slopes @ features + intercepts`."""

    slopes: Floats
    intercepts: Floats
    parameters: Parameters


class Converged(NamedTuple, Generic[Parameters]):
    weights: Floats
    parameters: Parameters
    shares: Floats
    """Shape (components, rows)."""
    log_likelihood: float


def run_em(
    features: Floats, start: Ints, estimate: Callable[[Floats, Floats], Components[Parameters]]
) -> Converged[Parameters]:
    """`estimate` gives the components from their mean features and their sizes."""
    shares, last = (start == np.unique(start)[:, None]).astype(float), -np.inf
    for _ in range(_MOST_STEPS):
        sizes = shares.sum(axis=1)
        slopes, intercepts, parameters = estimate(shares @ features / sizes[:, None], sizes)
        shares = slopes @ features.T
        shares += (intercepts + np.log(sizes / len(features)))[:, None]
        top = shares.max(axis=0)
        shares -= top
        np.exp(np.maximum(shares, _LEAST_LOG, out=shares), out=shares)
        total = shares.sum(axis=0)
        shares /= total
        log_likelihood = float((top + np.log(total)).sum())
        if abs(log_likelihood - last) < _TOLERANCE * len(features):
            break
        last = log_likelihood
    return Converged(sizes / len(features), parameters, shares, log_likelihood)
