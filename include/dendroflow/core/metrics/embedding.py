"""What every metric is turned into."""

from typing import NamedTuple

from dendroflow.core.rows import Floats
from dendroflow.core.tiles import Norm


class Embedding(NamedTuple):
    """A point for each row. The rows' distance is `unit` times the points' `norm`."""

    points: Floats
    norm: Norm
    unit: float
