"""The three tables and the view that a destination holds for one of ours."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources.numbers import as_text
from dendroflow.warehouse.database import Database

FORMAT = 1
# A result that lacks one of these leaves it NULL.
LABEL_COLUMNS = {
    "cluster": "integer NOT NULL",
    "level_1": "integer",
    "level_2": "integer",
    "level_3": "integer",
    "certainty": "real",
    "outlier": "real",
}


class LoadedNight(NamedTuple):
    result: str
    """The name of its folder."""
    is_current: bool


class LabelStore(Protocol):
    """One table's labels in a destination, within one transaction."""

    @property
    def view(self) -> str:
        """Where the current labels are."""

    def check_owner(self) -> None: ...

    def create_missing(self) -> None: ...

    def nights(self) -> dict[date, LoadedNight]: ...

    def remove(self, day: date) -> None: ...

    def replace(self, day: date, blocks: Iterable[pa.Table]) -> None: ...

    def set_nights(self, nights: dict[date, LoadedNight]) -> None: ...

    def set_names(self, names: dict[int, str | None]) -> None: ...


@dataclass(frozen=True)
class LabelTables:
    """Readers never wait: once the tables exist, only their rows change."""

    database: Database
    table: str
    prefix: str

    @property
    def view(self) -> str:
        return f"{self.prefix}_current"

    def check_owner(self) -> None:
        for name in (f"{self.prefix}_{each}" for each in ("labels", "current", "names", "nights")):
            found = self.database.find(name)
            if found and not (found.comment or "").startswith(owner_mark(self.table)):
                raise InputError(
                    f"The destination already has a {name}, which Dendroflow did not make for "
                    f"{self.table}. Nothing was written. Set destination.prefix or "
                    "destination.schema"
                )

    def create_missing(self, id_type: str = "text") -> None:
        columns = ", ".join(f"{name} {kind}" for name, kind in LABEL_COLUMNS.items())
        self._create("TABLE", "names", "(cluster integer NOT NULL, name text)")
        self._create(
            "TABLE",
            "nights",
            "(date date NOT NULL, result text NOT NULL, is_current boolean NOT NULL)",
        )
        if self._create("TABLE", "labels", f"(date date NOT NULL, id {id_type}, {columns})"):
            self.database.index_dates(f"{self.prefix}_labels")
            self.database.run(f"DELETE FROM {self.prefix}_nights")
        self._create_view()

    def nights(self) -> dict[date, LoadedNight]:
        if not all(self.database.find(f"{self.prefix}_{each}") for each in ("labels", "nights")):
            return {}
        rows = self.database.run(f"SELECT date, result, is_current FROM {self.prefix}_nights")
        return {day: LoadedNight(*about) for day, *about in rows}

    def remove(self, day: date) -> None:
        self.database.run(f"DELETE FROM {self.prefix}_labels WHERE date = $1", [day])

    def replace(self, day: date, blocks: Iterable[pa.Table]) -> None:
        for number, labels in enumerate(blocks):
            if not number:
                self._make_room(day, id_type_of(labels))
            self._append(day, labels)

    def set_nights(self, nights: dict[date, LoadedNight]) -> None:
        rows = [(day, *night) for day, night in nights.items()]
        self._set_rows("nights", ["date", "result", "is_current"], rows)

    def set_names(self, names: dict[int, str | None]) -> None:
        self._set_rows("names", ["cluster", "name"], list(names.items()))

    def _make_room(self, day: date, id_type: str) -> None:
        self.create_missing(id_type)
        self.remove(day)
        found = self.database.find(f"{self.prefix}_labels")
        holds_integers = found is not None and found.id_type == "bigint"
        if holds_integers and id_type == "text":
            self.database.run(f"DROP VIEW {self.prefix}_current")
            self.database.run(f"ALTER TABLE {self.prefix}_labels ALTER id TYPE text")
            self._create_view()

    def _append(self, day: date, labels: pa.Table) -> None:
        ids = labels["id"] if id_type_of(labels) == "bigint" else as_text(labels["id"])
        given = {name: labels[name] for name in LABEL_COLUMNS if name in labels.column_names}
        rows = pa.table({"date": pa.repeat(day, len(labels)), "id": ids} | given)
        self.database.append(f"{self.prefix}_labels", rows)

    def _create(self, kind: str, suffix: str, definition: str) -> bool:
        if is_missing := not self.database.find(name := f"{self.prefix}_{suffix}"):
            self.database.run(f"CREATE {kind} {name} {definition}")
            self.database.run(f"COMMENT ON {kind} {name} IS '{owner_mark(self.table)}'")
        return is_missing

    def _create_view(self) -> None:
        query = f"""
            SELECT labels.*, names.name
            FROM {self.prefix}_labels AS labels
            LEFT JOIN {self.prefix}_names AS names USING (cluster)
            WHERE labels.date = (SELECT date FROM {self.prefix}_nights WHERE is_current)
        """
        self._create("VIEW", "current", f"AS {query}")

    def _set_rows(self, suffix: str, columns: list[str], rows: list[tuple]) -> None:
        name = f"{self.prefix}_{suffix}"
        if set(self.database.run(f"SELECT {', '.join(columns)} FROM {name}")) != set(rows):
            self.database.run(f"DELETE FROM {name}")
            if rows:
                self.database.append(name, pa.table(list(zip(*rows, strict=True)), names=columns))


def owner_mark(table: str) -> str:
    return f"Written by Dendroflow for {table} (format {FORMAT})."


def id_type_of(labels: pa.Table) -> str:
    kind = labels["id"].type
    return "bigint" if pa.types.is_integer(kind) and kind != pa.uint64() else "text"
