"""A stream's scaling. A nightly table's limits and logarithms would hold drifting rows back."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from dendroflow.errors import InputError
from dendroflow.preparation.fit import fit_plan, true_name
from dendroflow.preparation.plan import LeftOut, Number
from dendroflow.preparation.scaling import mean_and_scale, to_points
from dendroflow.preparation.settings import Preparation


class PlainScaling(BaseModel):
    """What the first file fixed: distances are measured in (value - origin) / unit."""

    columns: list[str]
    origins: list[float]
    units: list[float]
    id_column: str | None
    settings: dict[str, list[str]]

    @classmethod
    def fit(cls, table: pa.Table, settings: dict[str, list[str]]) -> Self:
        plan = fit_plan(table, Preparation.parse(settings))
        used = [each.name for each in plan.features if isinstance(each, Number) or settings["use"]]
        if not used:
            raise InputError("it has no column of numbers that vary")
        unused = (each for each in plan.columns if isinstance(each, LeftOut))
        id_ = next((each.name for each in unused if each.reason in ("identifier", "counter")), None)
        values = np.ma.masked_invalid(to_points(table, used))
        means, units = (each.tolist() for each in mean_and_scale(values))
        return cls(columns=used, origins=means, units=units, id_column=id_, settings=settings)

    def apply(self, table: pa.Table) -> np.ndarray:
        given = table.column_names
        names = (true_name(name, given, "the first file's columns") for name in self.columns)
        return (to_points(table, names) - self.origins) / self.units
