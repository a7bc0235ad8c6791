"""Which version of a Delta or Iceberg table a run reads."""

from pydantic import BaseModel


class TableVersion(BaseModel, frozen=True):
    format: str
    table_id: str
    """A table that is made anew at the same place has another."""
    version: int
    """A Delta table's version, or the ID of an Iceberg table's snapshot."""
