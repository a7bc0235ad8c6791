"""Fitted models, which label new rows. Each is a few plain arrays, so all are saved alike."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Protocol, Self

import numpy as np

from dendroflow.core.models.descent import Descent
from dendroflow.core.models.gaussians import Gaussians
from dendroflow.core.models.nearest import Nearest
from dendroflow.core.rows import Floats, Ints

__all__ = ["KINDS", "ClusterModel", "Descent", "Gaussians", "Nearest", "from_arrays", "to_arrays"]

FORMAT = 1
KINDS: Mapping[str, type] = {"nearest": Nearest, "descent": Descent, "gaussians": Gaussians}
"""The dataclasses that can be saved, by their stored names."""


class ClusterModel(Protocol):
    @property
    def k(self) -> int: ...

    def predict(self, rows: Floats) -> Ints:
        """Each row's cluster, from 0 to k - 1."""

    def keeping(self, clusters: Ints) -> Self:
        """With only these clusters, numbered in this order."""


def to_arrays(model: Any, name: str = "model", kinds: Mapping[str, type] = KINDS) -> dict[str, Any]:
    """For `numpy.savez`: the model's kind under `name`, and each field under `name.field`."""
    kind = {each: kind for kind, each in kinds.items()}[type(model)]
    values = {f"{name}.{field.name}": getattr(model, field.name) for field in fields(model)}
    return {name: kind, f"{name}.format": FORMAT, **values}


def from_arrays(
    arrays: Mapping[str, Any], name: str = "model", kinds: Mapping[str, type] = KINDS
) -> Any:
    """The model that `to_arrays` stored under `name`. Release 0.2.0 wrote format 1 unmarked."""
    if (stored := int(arrays.get(f"{name}.format", 1))) > FORMAT:
        raise ValueError(f"a model of format {stored} needs a later Dendroflow")
    kind = kinds[str(arrays[name])]
    return kind(*(np.asarray(arrays[f"{name}.{field.name}"])[()] for field in fields(kind)))
