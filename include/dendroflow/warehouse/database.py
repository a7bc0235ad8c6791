"""What a kind of database provides. Everything else is SQL that they all run."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa


class Relation(NamedTuple):
    comment: str | None
    id_type: str | None


class Database(Protocol):
    """One transaction in one schema, while other writers wait."""

    def run(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """`values` fill $1, $2 and so on."""

    def find(self, name: str) -> Relation | None:
        """Whatever has this name in the schema."""

    def index_dates(self, table: str) -> None:
        """Let a query for one date skip the others' rows."""

    def append(self, table: str, rows: pa.Table) -> None: ...


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
