"""The hit rates and timings of a set of runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dendroflow.reporting.run_set import Run, RunSet, Total
from dendroflow.reporting.trends import Rate, hit_rate, regressions
from dendroflow.web.charts import Axes, Point


class HitRow(NamedTuple):
    algorithm: str
    index_name: str
    rate: Rate
    latest: Total


@dataclass
class HitTable:
    """Runs of one DAG and kind, with the same settings."""

    latest: Run
    data: str | None
    """Empty for generated data, and None if the runs did not record it."""
    runs: int = 0
    rows: list[HitRow] = field(default_factory=list)


def hit_tables(history: RunSet) -> list[HitTable]:
    """The scheduled runs' first, and then the newest."""
    settings = {
        total.run: (digest, data)
        for (_, digest, data), totals in history.totals(
            "study_settings", "index_name", "dataset"
        ).items()
        for total in totals
    }

    def pool(run: Run) -> tuple[str, bool, str, str | None]:
        # Release 0.2.0 recorded no settings. Only its scheduled runs are likely to share them.
        unknown = "" if run.is_scheduled else run.id, None
        return run.dag, run.is_scheduled, *settings.get(run, unknown)

    tables: dict[tuple, HitTable] = {}
    for (_, algorithm, index), totals in history.totals("hits", "algorithm", "index_name").items():
        pools = defaultdict(list)
        for each in totals:
            pools[pool(each.run)].append(each)
        for key, own in pools.items():
            table = tables.setdefault(key, HitTable(own[-1].run, key[-1]))
            rate = hit_rate([(each.value, each.size or 0) for each in own])
            table.rows.append(HitRow(algorithm, index, rate, own[-1]))
            table.runs = max(table.runs, len(own))
    for table in tables.values():
        table.rows.sort(key=lambda row: (row.algorithm, -row.rate.share))
    return sorted(
        tables.values(), key=lambda it: (it.latest.is_scheduled, it.latest.started), reverse=True
    )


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
