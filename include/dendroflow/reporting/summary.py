"""The reporting table as text for the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import sqlalchemy as sa
from tabulate import tabulate

from dendroflow.reporting.run_set import RunSet, recorded_dags
from dendroflow.reporting.table import reading, report
from dendroflow.storage.records import Hits


def latest_runs(count: int, run_id: str | None = None) -> list[Sequence[sa.Row]]:
    """The rows of the `count` latest runs, oldest run first."""
    rows = report.select().order_by(report.c.measured_at, *report.primary_key)
    with reading() as connection:
        runs = RunSet(connection, recorded_dags(connection), run_id=run_id or None).runs
        return [
            connection.execute(rows.filter_by(dag_id=dag, run_id=run)).all()
            for dag, run in list(runs)[-count:]
        ]


def describe_run(rows: Sequence[sa.Row]) -> str:
    by_measure = defaultdict(list)
    for row in rows:
        by_measure[row.measure].append(row)
    hits = [
        Hits(algorithm=r.algorithm, index=r.index_name, true_k=r.k, hits=r.value, datasets=r.size)
        for r in by_measure["hits"]
    ]
    sections = [
        f"{rows[0].dag_id}  {rows[0].run_id}",
        # A command runs its stages without tasks.
        _task_table(by_measure["task_seconds"] or by_measure["stage_seconds"]),
        _fit_table(by_measure["fit_seconds"]),
        hit_table(hits),
        _cluster_table(by_measure["cluster_size"]),
        *(f"The input of {row.dataset} was stale." for row in by_measure["stale"] if row.value),
    ]
    return "\n\n".join(section for section in sections if section)


def hit_table(hits: Sequence[Hits]) -> str:
    """A row an algorithm and index, a column a true k."""
    lines: dict[tuple[str, str], dict[int, Hits]] = defaultdict(dict)
    for each in hits:
        lines[each.algorithm, each.index][each.true_k] = each
    true_ks = sorted({each.true_k for each in hits})

    def share(cells: list[Hits]) -> str:
        return f"{sum(cell.hits for cell in cells)}/{sum(cell.datasets for cell in cells)}"

    body = [
        [*names, *(share([cells[k]]) for k in true_ks), share(list(cells.values()))]
        for names, cells in lines.items()
    ]
    headers = ["algorithm", "index", *(f"K={k}" for k in true_ks), "hits"]
    align = ["left", "left"] + ["right"] * (len(true_ks) + 1)
    return tabulate(body, headers, colalign=align) if body else ""


def _task_table(attempts: Sequence[sa.Row]) -> str:
    body = [
        [
            row.task_id,
            row.attempt or 1,
            row.state,
            row.value,
            (row.error or "").split("\n")[0][:100],
        ]
        for row in attempts
    ]
    return tabulate(body, ["task", "attempt", "state", "seconds", "error"], floatfmt=".1f")


def _cluster_table(clusters: Sequence[sa.Row]) -> str:
    in_order = sorted(clusters, key=lambda row: row.k)
    body = [[row.dataset, row.k, row.index_name, round(row.value)] for row in in_order]
    headers = ["table", "cluster", "name", "rows"]
    return tabulate(body, headers, disable_numparse=[0, 2]) if body else ""


def _fit_table(fits: Sequence[sa.Row]) -> str:
    seconds = defaultdict(list)
    for row in fits:
        seconds[row.algorithm, row.size].append(row.value)
    body = [[*key, len(each), fmean(each), sum(each)] for key, each in sorted(seconds.items())]
    headers = ["algorithm", "rows", "data sets", "mean seconds", "total seconds"]
    return tabulate(body, headers, floatfmt=".3f") if body else ""
