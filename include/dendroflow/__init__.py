"""Segments of a table, exact hierarchical clustering, validity indexes and the choice of k.

The public names load on first use, so that parsing a DAG imports no numeric library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dendroflow.core.choice import choose_k
    from dendroflow.core.estimator import Clusterer
    from dendroflow.core.indexes import score
    from dendroflow.core.trees import cut, linkage
    from dendroflow.pipelines.table.in_memory import cluster

__all__ = ["Clusterer", "choose_k", "cluster", "cut", "linkage", "score"]
__version__ = "0.3.0"

_HOMES = {
    "Clusterer": "core.estimator",
    "choose_k": "core.choice",
    "cluster": "pipelines.table.in_memory",
    "cut": "core.trees",
    "linkage": "core.trees",
    "score": "core.indexes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dendroflow' has no attribute {name!r}")
    return getattr(import_module(f"dendroflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
