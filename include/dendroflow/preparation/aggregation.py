"""Aggregates a log of events into the table to cluster, with the user's query."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.dataset import Dataset, dataset

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import KnownTypes, profile_columns
from dendroflow.preparation.copying import copy_rows
from dendroflow.preparation.encoders import refuse_ambiguous
from dendroflow.preparation.event_types import EventColumn, event_column
from dendroflow.preparation.raw_rows import sample_rows
from dendroflow.preparation.settings import Preparation
from dendroflow.sources.blocks import is_filled
from dendroflow.sources.sandbox import EVENTS, QueryError, query_blocks
from dendroflow.sources.settings import dated
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_rows, stored_rows

# Outside quotes, 2026-01-31 would be a subtraction.
_BARE_DATE = re.compile(r"""(?<!['"])\{date\}(?!['"])""")
_EVERY_COLUMN = re.compile(r"(?i)(select|distinct|,|\.)\s*\*|columns\s*\(|^\s*from\b")
_LISTED_COLUMNS = 30


def aggregated(
    blocks: Iterator[pa.Table], query: str, day: date, settings: Preparation, has_nulls: bool
) -> Iterator[pa.Table]:
    """The query's result over the rows of `blocks`, which wait in the temporary folder."""
    query = dated(_BARE_DATE.sub("DATE '{date}'", query), day)
    with TemporaryDirectory(prefix="dendroflow-events-") as temporary:
        events, notes = _typed_events(Path(temporary), blocks, query, settings, has_nulls)
        try:
            yield from query_blocks(query, events, Path(temporary, "spill"))
        except QueryError as error:
            fields = list(events.schema)[:_LISTED_COLUMNS]
            listed = ", ".join(f"{field.name} ({field.type})" for field in fields)
            raise QueryError(
                " ".join([f"{error}\nThe table {EVENTS} has {listed}.", *notes])
            ) from None


def _typed_events(
    place: Path, blocks: Iterator[pa.Table], query: str, settings: Preparation, has_nulls: bool
) -> tuple[Dataset, list[str]]:
    folder = Folder(str(place))
    copied = copy_rows(folder, blocks, settings.missing_words)
    if not copied.rows:
        raise InputError("The input is empty: there are no rows to aggregate")
    sample, ends_in_totals = sample_rows(stored_rows(folder), copied)
    profiles = profile_columns(sample, settings, None, KnownTypes(copied.typed_numbers, has_nulls))
    written = (each for each in profiles if pa.types.is_string(each.cells.type))
    # A column that the query does not use must not stop it.
    columns = {each.name: event_column(each) for each in written if _may_use(query, each.name)}
    for column in columns.values():
        if column.kind == "number":
            refuse_ambiguous(column.profile)
    parts: list[Path] = []
    start = 0
    for block in read_rows(folder):
        block = block.slice(0, copied.rows - ends_in_totals - start)
        parts.append(place / f"events-{len(parts)}.parquet")
        pq.write_table(_converted(block, columns, start).filter(is_filled(block)), parts[-1])
        start += len(block)
    types = {field.name: field.type for field in sample.schema}
    schema = pa.schema(types | {name: column.type for name, column in columns.items()})
    return dataset(parts, schema), [column.note for column in columns.values() if column.note]


def _may_use(query: str, name: str) -> bool:
    word = re.escape(name.replace('"', '""'))
    return bool(re.search(rf"(?i)(?<!\w){word}(?!\w)", query) or _EVERY_COLUMN.search(query))


def _converted(block: pa.Table, columns: dict[str, EventColumn], start: int) -> pa.Table:
    cells = dict(zip(block.column_names, block.columns, strict=True))
    for name, column in columns.items():
        cells[name], is_invalid = column.convert(block[name])
        if is_invalid.any():
            row = int(is_invalid.argmax())
            raise InputError(
                f"Column {name!r}, data row {start + row + 1:,}: {block[name][row].as_py()[:40]!r} "
                f"is not a {column.kind} like the others, so it cannot be aggregated. If it means "
                "missing, list it in preparation.missing_words"
            )
    return pa.table(cells)
