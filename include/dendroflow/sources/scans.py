"""A source that is ready to be read: in splits, of which any process can read any."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

if TYPE_CHECKING:
    from dendroflow.sources.files import File
    from dendroflow.storage.table_versions import TableVersion

Columns = Sequence[str] | None
"""Names in the order that is wanted, or None for all."""
IsNeeded = Callable[[str], bool]


class Split(Protocol):
    """Some rows of a source. It can be pickled, and needs neither Spark nor a catalog."""

    @property
    def rows(self) -> int:
        """An estimate."""

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        """At least one, in the schema that all splits of the source share."""


@dataclass(frozen=True)
class Scan:
    splits: Sequence[Split]
    """At least one, in the order of the rows."""
    files: Sequence["File"] = ()
    """Those whose digests stand for the rows."""
    has_nulls: bool = True
    """False if a word such as N/A may be all that marks a missing value."""
    version: "TableVersion | None" = None
    fingerprint: str | None = None
    """A digest that stands for the rows, where that is known without reading them."""

    @property
    def rows(self) -> int:
        return sum(split.rows for split in self.splits)

    @property
    def can_split(self) -> bool:
        return not isinstance(self.splits[0], Stream)

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        for split in self.splits:
            yield from split.blocks(columns)


@dataclass(frozen=True)
class Stream:
    """The only split of a database's rows, which only this process can read, and once."""

    tables: Iterator[pa.Table]
    rows: int = 0

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        return (each if columns is None else each.select(columns) for each in self.tables)


@dataclass(frozen=True)
class NoRows:
    """The only split of a table that has no files, or none that a filter leaves."""

    schema: pa.Schema
    rows: int = 0

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        yield self.schema.empty_table().select(self.schema.names if columns is None else columns)
