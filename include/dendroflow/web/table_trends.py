"""A table's sizes and movements over time."""

from collections import defaultdict
from datetime import UTC, datetime, time
from typing import NamedTuple

import sqlalchemy as sa

from dendroflow.reporting.run_set import in_utc, table_figures
from dendroflow.web.charts import Point
from dendroflow.web.tables import Table


class TableTrends(NamedTuple):
    sizes: dict[int, list[Point]]
    series: dict[str, list[Point]]


def table_trends(connection: sa.Connection, table: Table) -> TableTrends | None:
    """None until there are two results to draw a line between."""
    standing = table.history.standing
    if len(standing) < 2:
        return None
    figures = {
        measure: table_figures(connection, table.name, measure)
        for measure in ("moved_rows", "drift_limit")
    }
    sizes, series, is_named = defaultdict(list), defaultdict(list), table.history.is_named
    for entry in standing:
        at = datetime.combine(entry.day, time(), UTC) if is_named else in_utc(entry.published_at)
        values = {name: of.get((entry.dag_id, entry.run_id)) for name, of in figures.items()}
        for name, value in (values | {"k": len(entry.clusters), "drift": entry.drift}).items():
            if value is not None:
                series[name].append((at, value))
        for cluster in entry.clusters:
            sizes[cluster.id].append((at, float(cluster.rows)))
    return TableTrends(dict(sizes), dict(series))
