"""Reads many runs from the reporting table at once. The database adds up each run's figures."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from dendroflow.reporting.table import report, results

RunKey = tuple[str, str]
"""A DAG's ID and a run's ID."""

_SCHEDULED = ("scheduled__", "backfill__")
TIMED = ("task_seconds", "stage_seconds")


def is_scheduled(run_id: str) -> bool:
    return run_id.startswith(_SCHEDULED)


class Run(NamedTuple):
    dag: str
    id: str
    started: datetime

    @property
    def key(self) -> RunKey:
        return self.dag, self.id

    @property
    def is_scheduled(self) -> bool:
        """Only scheduled runs are known to share their settings."""
        return is_scheduled(self.id)


class Total(NamedTuple):
    run: Run
    value: float
    size: int | None


def recorded_dags(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(report.c.dag_id).distinct()))


def timed_rows(connection: sa.Connection, run: RunKey) -> Sequence[sa.Row]:
    """The run's attempts and stages, in the order in which they ended."""
    query = report.select().filter_by(dag_id=run[0], run_id=run[1])
    query = query.where(report.c.measure.in_(TIMED)).order_by(report.c.measured_at)
    return connection.execute(query).all()


def published_by(connection: sa.Connection, run: RunKey) -> tuple[str, date] | None:
    """The table and date of the run's result, or of the one that it found it had repeated."""
    key = {"dag_id": run[0], "run_id": run[1]}
    own = sa.select(results.c.table_name, results.c.day).filter_by(**key)
    if found := connection.execute(own.order_by(results.c.number.desc())).first():
        return found.table_name, found.day
    night = report.select().filter_by(**key, task_id="publish", measure="night")
    if found := connection.execute(night).first():
        return found.dataset, date.fromisoformat(f"{found.value:.0f}")
    return None


def table_figures(connection: sa.Connection, table: str, measure: str) -> dict[RunKey, float]:
    query = sa.select(report.c.dag_id, report.c.run_id, report.c.value)
    found = connection.execute(query.filter_by(measure=measure, dataset=table))
    return {(dag, run): value for dag, run, value in found}


@dataclass
class RunSet:
    """The runs of some DAGs, perhaps narrowed further."""

    connection: sa.Connection
    dags: Collection[str]
    since: datetime | None = None
    scheduled_only: bool = False
    run_id: str | None = None

    @cached_property
    def runs(self) -> dict[RunKey, Run]:
        """Oldest first."""
        query = self._select(report.c.dag_id, report.c.run_id, report.c.run_started_at).distinct()
        found = self.connection.execute(query.where(report.c.measure.in_(TIMED)))
        runs = [Run(dag, run, in_utc(started)) for dag, run, started in found]
        return {run.key: run for run in sorted(runs, key=lambda run: run.started)}

    def totals(self, measure: str, *by: str) -> dict[tuple, list[Total]]:
        """For each DAG and value of the columns `by`, each run's sum of `measure`, oldest first."""
        key = report.c.dag_id, report.c.run_id, *(report.c[name] for name in by)
        sums = sa.func.sum(report.c.value), sa.cast(sa.func.sum(report.c.size), sa.BigInteger)
        query = self._select(*sums, *key).filter_by(measure=measure, state="success").group_by(*key)
        runs, series = self.runs, defaultdict(list)
        for value, size, dag, run_id, *names in self.connection.execute(query).all():
            # A run may have begun since `runs` was read.
            if value is not None and (run := runs.get((dag, run_id))):
                series[dag, *names].append(Total(run, value, size))
        return {
            names: sorted(series[names], key=lambda total: total.run.started)
            for names in sorted(series)
        }

    def rows(self) -> Iterator[sa.Row]:
        query = self._select(*report.c).order_by(*report.primary_key)
        yield from self.connection.execute(query.execution_options(yield_per=5000))

    def _select(self, *columns: sa.ColumnElement) -> sa.Select:
        query = sa.select(*columns).select_from(report).where(report.c.dag_id.in_(self.dags))
        if self.since:
            query = query.where(report.c.run_started_at >= self.since)
        if self.scheduled_only:
            starts = (report.c.run_id.startswith(each, autoescape=True) for each in _SCHEDULED)
            query = query.where(sa.or_(*starts))
        return query if self.run_id is None else query.filter_by(run_id=self.run_id)


def in_utc(moment: datetime) -> datetime:
    """SQLite keeps no time zone, and PostgreSQL answers in the server's."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
