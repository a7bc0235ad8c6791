"""The settings of power iteration."""

from datetime import date
from typing import Self

from pydantic import Field

from dendroflow.errors import InputError
from dendroflow.settings import FEW_KS, DataPath, Ks, Settings, Some


class PowerIterationConfig(Settings):
    edges: DataPath | None = Field(None, description="An edge list: two nodes and maybe a weight.")
    weight: str | None = Field(
        None, description="Its column of weights, or none. Empty: `weight`, or the last of three."
    )
    table: DataPath | None = Field(None, description="Or a table, whose near rows are linked.")
    ignore: Some[str] = Field([], description="Columns of the table to leave out.")
    neighbours: int = Field(15, ge=2, le=200, description="How many rows each row is linked to.")
    sigma: float | None = Field(
        None, gt=0, description="The similarity's width. Empty: the usual reach of a row's links."
    )
    ks: Ks = Field(FEW_KS, min_length=1, description="The values of k. Modularity picks one.")
    iterations: int = Field(30, ge=1, le=100, description="The most steps of power iteration.")

    def for_day(self, day: date) -> Self:
        # Checked late, since the trigger form starts out with neither.
        if bool(self.edges) == bool(self.table):
            raise InputError("give exactly one of edges and table")
        return self
