"""Turns a set of runs into what each section of the page shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from dendroflow.reporting.run_set import Run, RunKey, RunSet, Total
from dendroflow.reporting.trends import Rate, hit_rate, regressions
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.web.charts import Axes, Point

_NIGHT_MEASURES = ("night", "drift", "drift_limit", "moved_rows", "rows", "rejected_rows", "stale")


class RunSummary(NamedTuple):
    run: Run
    state: str
    seconds: float
    error: str
    attempts: list[sa.Row]
    has_report: bool


def summarise(history: RunSet, run: Run, state: str | None) -> RunSummary:
    """`state` is Airflow's, which knows nothing of the command line's runs."""
    rows = history.timed_rows(run)
    attempts = [row for row in rows if row.measure == "task_seconds"]
    last_tries = {row.task_id: row for row in sorted(attempts, key=lambda row: row.attempt)}
    failures = [row for row in last_tries.values() if row.state == "failed"]
    is_running = any(row.state == "running" for row in last_tries.values())
    has_report = RunFolder.of(run.dag, run.id).exists(REPORT)
    return RunSummary(
        run=run,
        state=state or ("running" if is_running else "failed" if failures else "success"),
        seconds=(rows[-1].measured_at - rows[-1].run_started_at).total_seconds() if rows else 0,
        error=f"{failures[0].task_id}: {failures[0].error or 'failed'}" if failures else "",
        attempts=attempts,
        has_report=has_report,
    )


class HitRow(NamedTuple):
    algorithm: str
    index_name: str
    rate: Rate
    latest: Total


@dataclass
class HitTable:
    runs: int = 0
    rows: list[HitRow] = field(default_factory=list)


def hit_tables(history: RunSet) -> dict[tuple[str, str], HitTable]:
    """By DAG and kind of run. Triggered runs have settings of their own, so they stand apart."""
    tables: dict[tuple[str, str], HitTable] = defaultdict(HitTable)
    for (dag, algorithm, index), totals in history.totals(
        "hits", "algorithm", "index_name"
    ).items():
        for kind, is_scheduled in (("scheduled", True), ("triggered", False)):
            if own := [each for each in totals if each.run.is_scheduled == is_scheduled]:
                rate = hit_rate([(each.value, each.size or 0) for each in own])
                table = tables[dag, kind]
                table.rows.append(HitRow(algorithm, index, rate, own[-1]))
                table.runs = max(table.runs, len(own))
    for table in tables.values():
        table.rows.sort(key=lambda row: (row.algorithm, -row.rate.share))
    return dict(sorted(tables.items()))


class Timing(NamedTuple):
    name: str
    kind: str
    axes: Axes
    scheduled: list[Point]
    triggered: list[Total]
    slow: list[tuple[Total, float]]
    """Each regression, with the seconds that were usual before it."""
    latest: Total

    @property
    def is_slow_now(self) -> bool:
        return bool(self.slow) and self.slow[-1][0].run.started == self.scheduled[-1][0]


def timings(history: RunSet) -> dict[str, list[Timing]]:
    """For each DAG, its stages and then its algorithms."""
    by_dag = defaultdict(list)
    for kind, measure, column in [
        ("stage", "stage_seconds", "task_id"),
        ("algorithm", "fit_seconds", "algorithm"),
    ]:
        for (dag, name), totals in history.totals(measure, column).items():
            scheduled = [each for each in totals if each.run.is_scheduled]
            slow = regressions([each.value for each in scheduled])
            timing = Timing(
                name=name,
                kind=kind,
                axes=Axes.around(_points(totals)),
                scheduled=_points(scheduled),
                triggered=[each for each in totals if not each.run.is_scheduled],
                slow=[(scheduled[place], usual) for place, usual in slow.items()],
                latest=totals[-1],
            )
            by_dag[dag].append(timing)
    return dict(sorted(by_dag.items()))


def _points(totals: Sequence[Total]) -> list[Point]:
    return [(each.run.started, each.value) for each in totals]


@dataclass
class PublishedNight:
    """One published result of a table."""

    run: Run
    figures: dict[str, float]
    clusters: dict[int, tuple[str, float]] = field(default_factory=dict)
    """For each ID, the cluster's name and size."""
    state: str = "published"

    @property
    def day(self) -> datetime:
        """The date that the run was for. A backfill runs long after it."""
        if number := int(self.figures.get("night", 0)):
            return datetime(number // 10_000, number // 100 % 100, number % 100, tzinfo=UTC)
        return self.run.started


class TableTrends(NamedTuple):
    name: str
    latest: PublishedNight
    series: dict[str, list[Point]]
    sizes: dict[int, list[Point]]


def tables(history: RunSet) -> Iterator[TableTrends]:
    """Those with a schedule first, and then those that were clustered by hand."""

    def place(table: tuple[str, dict[datetime, PublishedNight]]) -> tuple[bool, str]:
        return not any(night.run.is_scheduled for night in table[1].values()), table[0]

    for name, nights in sorted(_nights(history).items(), key=place):
        series, sizes = defaultdict(list), defaultdict(list)
        for day, night in nights.items():
            for measure, value in night.figures.items():
                series[measure].append((day, value))
            for cluster, (_, size) in night.clusters.items():
                sizes[cluster].append((day, size))
        yield TableTrends(name, nights[max(nights)], dict(series), dict(sizes))


def _nights(history: RunSet) -> dict[str, dict[datetime, PublishedNight]]:
    """Each table's results by date, of which a rerun replaces the earlier one."""
    found = {
        (table, total.run.key): PublishedNight(total.run, {"k": total.value})
        for (_, table), totals in history.totals("k", "dataset").items()
        for total in totals
    }
    for measure in _NIGHT_MEASURES:
        for (_, table), totals in history.totals(measure, "dataset").items():
            for total in totals:
                if night := found.get((table, total.run.key)):
                    night.figures[measure] = total.value
    clusters = history.totals("cluster_size", "dataset", "k", "index_name")
    for (_, table, cluster, name), totals in clusters.items():
        for total in totals:
            if night := found.get((table, total.run.key)):
                night.clusters[cluster] = name, total.value
    by_table: dict[str, dict[datetime, PublishedNight]] = defaultdict(dict)
    states = history.result_states()
    for (table, _), night in sorted(
        found.items(), key=lambda item: (item[1].day, item[1].run.started)
    ):
        night.state = _state(states.get((table, night.day.date()), {}), night.run.key)
        if night.state not in ("withdrawn", "replaced"):
            by_table[table][night.day] = night
    return by_table


def _state(of_date: dict[RunKey, str], run: RunKey) -> str:
    """A run that only repeated another has no result of its own, and so yields to that one's."""
    return of_date.get(run, "replaced" if of_date else "published")
