"""A Delta table. No commit spans several, so one holds the labels, their names and the nights."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from dendroflow.errors import InputError
from dendroflow.home import make_private_folder
from dendroflow.sources.delta import delta_errors, snapshot_of
from dendroflow.sources.delta_storage import delta_location
from dendroflow.sources.files import File, locate, table_format_at
from dendroflow.sources.listing import entries, is_hidden
from dendroflow.sources.numbers import as_text
from dendroflow.warehouse.tables import LABEL_COLUMNS, LoadedNight, id_type_of, owner_mark

# As partitions, they are known from the log, and change in the same commit as the rows.
_NIGHT = {"date": pa.date32(), "is_current": pa.bool_(), "result": pa.string()}
_TYPES = {"integer": pa.int32(), "real": pa.float32()}
_LABELS = {name: _TYPES[kind.split()[0]] for name, kind in LABEL_COLUMNS.items()}


class DeltaLabels:
    """Changes wait in the folder `spool` until `commit`."""

    def __init__(self, path: str, table: str, spool: Path) -> None:
        self._folder, self._table, self._spool = locate(path), table, spool
        self._uri, self._options = delta_location(self._folder)
        self.view = f"{path}, where is_current"
        exists = table_format_at(path) == "delta"
        self._delta = DeltaTable(self._uri, storage_options=self._options) if exists else None
        self._files = snapshot_of(self._delta, self._folder, None).files if self._delta else []
        self._replaced: dict[date, str] = {}
        self._after: dict[date, LoadedNight] = {}
        self._names: dict[int, str | None] = {}

    def check_owner(self) -> None:
        if self._delta:
            is_own = (self._delta.metadata().description or "").startswith(owner_mark(self._table))
        else:
            is_own = _is_free(self._folder)
        if not is_own:
            raise InputError(
                f"The destination {self._folder.path} holds what Dendroflow did not make for "
                f"{self._table}. Nothing was written. Name a new folder"
            )

    def nights(self) -> dict[date, LoadedNight]:
        found = (each.constants for each in self._files)
        return {each["date"]: LoadedNight(each["result"], each["is_current"]) for each in found}

    def replace(self, day: date, blocks: Iterable[pa.Table]) -> None:
        for number, labels in enumerate(blocks):
            self._replaced[day] = id_type_of(labels)
            pq.write_table(labels, self._spool / f"{day}-{number:08d}")

    def create_missing(self) -> None:
        """The first commit does."""

    def remove(self, day: date) -> None:
        """`set_nights` does."""

    def set_nights(self, nights: dict[date, LoadedNight]) -> None:
        self._after = nights

    def set_names(self, names: dict[int, str | None]) -> None:
        self._names = names

    def commit(self) -> None:
        before, after, schema = self.nights(), self._after, self._schema()
        days = {day for day in before | after if before.get(day) != after.get(day)}
        days |= {*self._replaced}
        days |= {
            day for day in after.keys() - days if after[day].is_current and self._is_renamed(day)
        }
        is_retyped = self._stored_id_type() not in (None, schema.field("id").type)
        if self._delta and not days:
            return
        if not self._delta and self._uri.startswith("file:"):
            make_private_folder(Path(self._folder.path))
        written = sorted(after.keys() if is_retyped else after.keys() & days)
        batches = (batch for day in written for batch in self._batches(day, schema))
        dates = ", ".join(f"'{day}'" for day in sorted(days))
        write_deltalake(  # type: ignore[call-overload, misc]
            self._delta or self._uri,
            pa.RecordBatchReader.from_batches(schema, batches),
            mode="overwrite" if self._delta else "error",
            predicate=f"date IN ({dates})" if self._delta and not is_retyped else None,
            schema_mode="overwrite" if is_retyped else None,
            partition_by=[*_NIGHT],
            description=None if self._delta else owner_mark(self._table),
            storage_options=self._options,
            # Whoever committed meanwhile may have seen a later history.
            commit_properties=CommitProperties(max_commit_retries=0),
        )

    def _stored_id_type(self) -> pa.DataType | None:
        return self._delta and pa.schema(self._delta.schema().to_arrow()).field("id").type

    def _schema(self) -> pa.Schema:
        is_text = self._stored_id_type() == pa.string() or "text" in self._replaced.values()
        id_ = {"id": pa.string() if is_text else pa.int64()}
        return pa.schema(_NIGHT | id_ | _LABELS | {"name": pa.string()})

    def _stored(self, day: date, columns: list[str]) -> Iterator[pa.Table]:
        for file in self._files:
            if file.constants["date"] == day:
                yield from file.blocks(columns)

    def _is_renamed(self, day: date) -> bool:
        for block in self._stored(day, ["cluster", "name"]):
            pairs = block.group_by(block.column_names).aggregate([]).to_pylist()
            if any(self._names.get(each["cluster"]) != each["name"] for each in pairs):
                return True
        return False

    def _batches(self, day: date, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        night = {"date": day} | self._after[day]._asdict()
        clusters, names = (
            pa.array(self._names, pa.int32()),
            pa.array(self._names.values(), pa.string()),
        )
        if day in self._replaced:
            blocks = map(pq.read_table, sorted(self._spool.glob(f"{day}-*")))
        else:
            blocks = self._stored(day, ["id", *_LABELS])  # type: ignore[assignment]
        for block in blocks:
            columns = {name: pa.nulls(len(block)) for name in _LABELS}
            columns |= {name: block[name] for name in {"id", *_LABELS} & {*block.column_names}}
            columns |= {name: pa.repeat(value, len(block)) for name, value in night.items()}
            if schema.field("id").type == pa.string():
                columns["id"] = as_text(block["id"])
            columns["name"] = names.take(pc.index_in(block["cluster"], clusters))
            yield from pa.table(columns).select(schema.names).cast(schema).to_batches()


@contextmanager
def open_delta(path: str, table: str) -> Iterator[DeltaLabels]:
    failure = f"The destination {path} was not written"
    with tempfile.TemporaryDirectory() as spool, delta_errors(failure, ConnectionError):
        yield (labels := DeltaLabels(path, table, Path(spool)))
        try:
            labels.commit()
        except DeltaError as error:
            if isinstance(error, CommitFailedError) or "already exists" in str(error):
                raise ConnectionError("another writer came first") from None
            raise


def _is_free(folder: File) -> bool:
    """A first load that was killed leaves partitions without a log."""
    listed = entries(*folder, lambda name: not is_hidden(name)) if folder.is_folder() else []
    return all(each.name.startswith("date=") for each in listed) and all(
        inner.name.startswith("is_current=")
        for each in listed
        for inner in entries(folder.fs, each.path, lambda name: not is_hidden(name))
    )
