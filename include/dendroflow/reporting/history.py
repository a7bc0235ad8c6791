"""Which results a table has, and which is current. One transaction publishes a result."""

from datetime import UTC, date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from dendroflow.config.table import Night, Switches, TableConfig
from dendroflow.reporting.table import current, results, transaction
from dendroflow.storage.folder import Folder


class History(NamedTuple):
    """A table's results around one night, as the URIs of their folders."""

    last_number: int = 0
    next_cluster: int = 0
    earlier: str | None = None
    same_day: str | None = None
    later: str | None = None

    @property
    def baseline(self) -> str | None:
        return self.earlier or self.same_day


def plan_night(config: TableConfig, name: str | None, day: date, switches: Switches) -> Night:
    """The run of `config` for a date, with the result that it follows."""
    run = {"name": name or config.own_name(), "is_named": bool(name), "day": day}
    switched = switches.model_dump(include=set(Switches.model_fields))
    night = Night.parse(config.for_day(day).model_dump() | switched | run)
    return Night.parse(night.model_dump() | {"baseline": history(night).baseline})


def history(night: Night) -> History:
    """Without a name, or with `accept`, a result whose folder is gone counts for nothing."""
    found = _recorded(night)
    if night.is_named and not night.accept:
        return found
    folders = (each if each and Folder(each).names() else None for each in found[2:])
    return History(found.last_number, found.next_cluster, *folders)


def _recorded(night: Night) -> History:
    def first(*order: sa.ColumnElement[date], where: sa.ColumnElement[bool]) -> str | None:
        query = sa.select(results.c.folder).filter_by(table_name=night.name).where(where)
        return connection.scalar(query.order_by(*order, results.c.number.desc()).limit(1))

    with transaction() as connection:
        pointer = _pointer(connection, night.name)
        if pointer is None:
            return History()
        if not night.is_named:
            return History(pointer.last_number, pointer.next_cluster, same_day=pointer.folder)
        return History(
            pointer.last_number,
            pointer.next_cluster,
            earlier=first(results.c.day.desc(), where=results.c.day < night.day),
            same_day=first(where=results.c.day == night.day),
            later=first(results.c.day.asc(), where=results.c.day > night.day),
        )


def commit(
    night: Night, seen: History, folder: str, next_cluster: int, dag_id: str, run_id: str
) -> bool:
    """Publish a whole folder, unless another run has published since `seen` was read."""
    with transaction() as connection:
        pointer = _pointer(connection, night.name)
        if (pointer.last_number if pointer else 0) != seen.last_number:
            return False
        number, place = seen.last_number + 1, {"day": night.day, "folder": folder}
        run = {"dag_id": dag_id, "run_id": run_id, "published_at": datetime.now(UTC)}
        connection.execute(
            results.insert(), place | run | {"table_name": night.name, "number": number}
        )
        used = {"last_number": number, "next_cluster": next_cluster}
        if pointer is None:
            connection.execute(current.insert(), {"table_name": night.name, **place, **used})
        else:
            moved = {} if seen.later else place
            connection.execute(current.update().filter_by(table_name=night.name), moved | used)
    return True


def current_folders(name: str | None = None) -> dict[str, str]:
    """The current result of one table, or of each."""
    query = sa.select(current.c.table_name, current.c.folder).order_by(current.c.table_name)
    with transaction() as connection:
        rows = connection.execute(query.filter_by(table_name=name) if name else query)
        return {row.table_name: row.folder for row in rows}


def published_folders(name: str) -> list[str]:
    """The latest date first."""
    query = sa.select(results.c.folder).filter_by(table_name=name)
    with transaction() as connection:
        return list(
            connection.scalars(query.order_by(results.c.day.desc(), results.c.number.desc()))
        )


def withdraw(name: str, folder: str) -> bool:
    """Forget a result, unless it is current."""
    with transaction() as connection:
        pointer = _pointer(connection, name)
        if pointer is None or pointer.folder == folder:
            return False
        connection.execute(results.delete().filter_by(table_name=name, folder=folder))
    return True


def _pointer(connection: sa.Connection, name: str) -> sa.Row[tuple[object, ...]] | None:
    return connection.execute(current.select().filter_by(table_name=name)).one_or_none()
