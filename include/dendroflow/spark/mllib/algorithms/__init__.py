"""The algorithms that cluster rows of numbers: a file each, which defines `ALGORITHM`.

A file here is all that it takes. Its name becomes a setting, a task of the comparison's DAG,
rows of the reporting table and a section of the report. DAGs import this module, so it is light.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from dendroflow.spark.mllib.models import Model
    from dendroflow.spark.mllib.points import Points

MIXTURE_ROWS = 5000


class Request(NamedTuple):
    k: int
    iterations: int
    seed: int
    greatest_k: int
    """Of the sweep, for work that all its fits share."""
    mixture_rows: int = MIXTURE_ROWS


class Cost(NamedTuple):
    """Roughly the least that a fit needs, beyond the rows themselves."""

    gigabytes: float = 0.0
    core_seconds: float = 0.0


Fitting = Callable[["Points", Request], "Model"]


class Algorithm(NamedTuple):
    title: str
    plain: Fitting
    """One fit as MLlib's users would run it. This is what gets timed."""
    quick: Fitting | None = None
    """A fit that may share work with the sweep's other fits, where only results are wanted."""
    cost: Callable[["Points", Request], Cost] = lambda points, request: Cost()
    best: str = "cohesion"
    """The score whose lowest value picks among restarts."""


def names() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


def definition(name: str) -> Algorithm:
    return import_module(f"{__name__}.{name}").ALGORITHM
