"""Brings a destination in line with a table's published history."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.extras import naming_extras
from dendroflow.home import home
from dendroflow.publishing import registry
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.results import DamagedResult
from dendroflow.sources.blocks import regrouped
from dendroflow.storage.table_names import is_table_name
from dendroflow.warehouse.database import Database
from dendroflow.warehouse.settings import DESTINATION_URL, Destination, checked_url
from dendroflow.warehouse.tables import LabelStore, LabelTables, LoadedNight

log = logging.getLogger(__name__)

_LOADED_ROWS = 2**20


class Synced(NamedTuple):
    view: str
    """The name of the view of the current labels, or else where they are."""
    loaded: list[date]
    removed: list[date]


def sync(table: str, destination: Destination | str = "duckdb") -> Synced:
    """Load the nights that the destination lacks, remove withdrawn ones, and update the names.

    It is one transaction, and changes nothing where nothing is due. A `ConnectionError` may pass,
    so that a retry is worth while. An `InputError` will not.

    Example:
        >>> sync("customers").view
        'customers_current'
        >>> sync("customers").loaded
        []
    """
    if isinstance(destination, str):
        destination = Destination.parse(destination)  # type: ignore[arg-type]
    if not is_table_name(table) or not registry.load(table).entries:
        raise InputError(f"The table {table!r} has no published result")
    with _store(destination, table) as tables:
        tables.check_owner()
        # Read while other writers wait, so that none of them undoes a later change.
        return _update(tables, registry.load(table))


@contextmanager
def _store(destination: Destination, table: str) -> Iterator[LabelStore]:
    if destination.delta:
        with naming_extras():
            from dendroflow.warehouse.delta import open_delta
        with open_delta(destination.delta, table) as labels:
            yield labels
    else:
        with _open(destination) as database:
            yield LabelTables(database, table, destination.prefix_for(table))


@naming_extras()
def _open(destination: Destination) -> AbstractContextManager[Database]:
    if destination.url or destination.connection:
        from dendroflow.warehouse.postgres import open_postgres

        return open_postgres(_url(destination), destination.schema_name)
    from dendroflow.warehouse.duckdb_file import open_duckdb

    file = Path(destination.path or home() / "warehouse.duckdb").expanduser().resolve()
    return open_duckdb(file, destination.schema_name)


def _url(destination: Destination) -> str:
    if destination.url:
        return destination.url.get_secret_value()
    try:
        return checked_url(os.environ.get(DESTINATION_URL, ""))
    except ValueError:
        raise InputError(
            f"destination: only Airflow's tasks can read the connection {destination.connection}. "
            f"For a command, set {DESTINATION_URL} to postgresql://user:password@host/database"
        ) from None


def _update(tables: LabelStore, history: History) -> Synced:
    before, standing = tables.nights(), {each.day: each for each in history.standing}
    listed = {each.day for each in history.entries}
    # A night that `keep_results` has removed from the history stays in the destination.
    after = {day: each._replace(is_current=False) for day, each in before.items()}
    after = {day: each for day, each in after.items() if day not in listed}
    loaded = []
    for day, entry in sorted(standing.items()):
        if not _holds(history, before.get(day), entry):
            if (labels := _labels(history, entry)) is None:
                continue
            tables.replace(day, labels)
            loaded.append(day)
        after[day] = LoadedNight(history.result(entry).name, entry is history.current)
    tables.create_missing()
    removed = sorted(before.keys() - after.keys())
    for day in removed:
        tables.remove(day)
    tables.set_nights(after)
    tables.set_names(_names(history))
    return Synced(tables.view, loaded, removed)


def _holds(history: History, loaded: LoadedNight | None, entry: HistoryEntry) -> bool:
    """A renamed copy has the labels of its original."""
    found = history.find(loaded.result) if loaded else None
    return found is not None and found.original == entry.original


def _labels(history: History, entry: HistoryEntry) -> Iterator[pa.Table] | None:
    """An old result that is damaged must not hold up all later nights."""
    try:
        return regrouped(history.result(entry).label_batches(), _LOADED_ROWS)
    except DamagedResult as error:
        if entry is history.current:
            raise
        log.warning("%s is left out of the destination. %s", entry.day, error)
        return None


def _names(history: History) -> dict[int, str | None]:
    ids = {id_ for entry in history.standing for id_ in entry.every_cluster}
    return dict.fromkeys(sorted(ids)) | {id_: name for id_, name in history.names.items() if name}
