"""Applies a plan to the copied rows: each part's features, and its rejects."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.core.thread_map import thread_map
from dendroflow.errors import InputError
from dendroflow.preparation.apply import Prepared, apply_plan
from dendroflow.preparation.fit import why_unusable
from dendroflow.preparation.plan import Plan, read_plan
from dendroflow.sources.blocks import regrouped
from dendroflow.storage import inputs as stored
from dendroflow.storage.arrays import (
    BLOCK_ROWS,
    column_names,
    read_groups,
    write_part,
    write_tables,
)
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import ID, ROW, TABLE, InputProfile
from dendroflow.storage.parts import Part, Parts
from dendroflow.storage.records import DataSet

log = logging.getLogger(__name__)


class PreparedPart(NamedTuple):
    rows: pa.Table
    """All of the part's, with the columns that the plan reads."""
    ids: pa.ChunkedArray
    places: np.ndarray
    prepared: Prepared

    @property
    def accepted_rows(self) -> pa.Table:
        return self.rows.filter(self.prepared.accepted) if self.prepared.reasons else self.rows

    def features(self) -> pa.Table:
        points, accepted = self.prepared.points, self.prepared.accepted
        columns = dict(zip(column_names(points.shape[1]), points.T, strict=True))
        return pa.table(columns | {ID: self.ids.filter(accepted), ROW: self.places[accepted]})

    def rejects(self) -> pa.Table:
        at, reasons = np.flatnonzero(~self.prepared.accepted), self.prepared.reasons
        columns = {ID: self.ids.take(at), ROW: self.places[at] + 1}
        return pa.table(columns | {"reason": pa.array(reasons, pa.string())})


class Preparer(NamedTuple):
    """A plan, as it reads one input."""

    plan: Plan
    totals_row: int | None

    @classmethod
    def of(cls, plan: Plan, profile: InputProfile) -> "Preparer":
        if not plan.used:
            raise InputError(why_unusable(plan))
        plan = plan.reading(profile.number_formats)
        plan = plan.model_copy(update={"id_column": profile.id_column})
        return cls(plan, profile.rows - 1 if profile.ends_in_totals else None)

    @classmethod
    def of_run(cls, folder: Folder) -> "Preparer":
        return cls.of(read_plan(folder), stored.read_profile(folder))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.plan.used, self.plan.id_column])))

    def prepare(self, part: Part) -> PreparedPart:
        return self.prepare_rows(part.read(self.columns), part.places)

    def prepare_rows(self, rows: pa.Table, places: np.ndarray) -> PreparedPart:
        """For the rows at some ascending places."""
        ids = rows[name] if (name := self.plan.id_column) else pa.chunked_array([places + 1])
        has_totals = self.totals_row in places[-1:].tolist()
        prepared = apply_plan(self.plan, rows.slice(0, len(rows) - has_totals))
        if has_totals:
            prepared = prepared._replace(
                accepted=np.append(prepared.accepted, False),
                reasons=[*prepared.reasons, "it is a row of totals"],
            )
        return PreparedPart(rows, ids, places, prepared)


def featurize(folder: Folder, plan: Plan, name: str = TABLE) -> DataSet:
    """Apply a plan to the copied rows. Each goes to the stored data set or to its rejects."""
    preparer, rejects = Preparer.of(plan, stored.read_profile(folder)), list[pa.Table]()
    folder.remove(f"tables/{name}")

    def accepted() -> Iterator[pa.Table]:
        for part in thread_map(preparer.prepare, stored.stored_rows(folder).parts):
            rejects.append(part.rejects())
            yield part.features()

    def write(part: tuple[int, pa.Table]) -> int:
        write_part(folder, name, *part)
        return len(part[1])

    rows = sum(thread_map(write, enumerate(regrouped(accepted(), BLOCK_ROWS))))
    return record_dataset(folder, preparer.plan, rows, rejects, name)


def record_dataset(
    folder: Folder, plan: Plan, rows: int, rejects: Iterable[pa.Table], name: str = TABLE
) -> DataSet:
    """Store the plan and the rejects of a data set with so many accepted rows."""
    write_tables(folder, stored.rejects_file(name), rejects)
    if not rows:
        first = next(filter(len, read_groups(folder, stored.rejects_file(name))))
        raise InputError(f"Every row was rejected. The first because {first['reason'][0]}")
    folder.write_text(stored.plan_file(name), plan.model_dump_json(indent=1))
    for warning in plan.warnings:
        log.info(warning)  # For a job's log. The command prints them itself.
    names = column_names(len(plan.feature_names))
    return DataSet(name=name, table=name, columns=names, rows=rows, dimensions=len(names))


def store_features(table: Parts, dataset: DataSet, most_rows: int | None = None) -> DataSet:
    """For a fit that reads its rows again and again: all their features, or a sample's."""
    folder, preparer = table.folder, Preparer.of_run(table.folder)
    folder.remove(f"tables/{dataset.table}")
    if most_rows is None or dataset.rows <= most_rows:
        work = partial(_store_features, preparer, dataset.table)
        return dataset.model_copy(
            update={"rows": sum(table.map(work, list(enumerate(table.parts))))}
        )
    size, rows = min(most_rows * table.rows // dataset.rows, table.rows), 0
    places = np.sort(np.random.default_rng(0).choice(table.rows, size, replace=False))
    for number, start in enumerate(range(0, size, BLOCK_ROWS)):
        own = places[start : start + BLOCK_ROWS]
        part = preparer.prepare_rows(table.take(own, preparer.columns), own)
        rows += _store(folder, dataset.table, number, part)
    return dataset.model_copy(update={"rows": rows})


def _store_features(preparer: Preparer, name: str, numbered: tuple[int, Part]) -> int:
    number, part = numbered
    return _store(part.folder, name, number, preparer.prepare(part))


def _store(folder: Folder, name: str, number: int, part: PreparedPart) -> int:
    if len(features := part.features()):
        write_part(folder, name, number, features)
    return len(features)
