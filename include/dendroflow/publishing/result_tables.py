"""What a manifest says about the clusters, as tables."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from dendroflow.publishing.outcomes import OutcomeMeasure
from dendroflow.publishing.rules.records import RuleList
from dendroflow.storage.findings import Share


def cluster_table(clusters: list[Share], summaries: dict[int, str]) -> pa.Table:
    total = sum(each.rows for each in clusters)
    rows = ((it.id, it.name, it.rows, it.rows / total, summaries.get(it.id)) for it in clusters)
    return _table(rows, name="string", rows="int64", share="double", summary="string")


def rule_table(rules: RuleList) -> pa.Table:
    """The last row is for the rows that meet no rule."""
    rows = [(each.cluster, each.text, each.precision, each.coverage) for each in rules.rules]
    if rules.default is not None:
        rows.append((rules.default, "otherwise", None, None))
    return _table(rows, rule="string", precision="double", coverage="double")


def outcome_table(measures: list[OutcomeMeasure]) -> pa.Table:
    rows = (
        (cluster, measure.label, measure.kind, each.value, each.low, each.high, each.rows)
        for measure in measures
        for cluster, each in measure.clusters.items()
    )
    figures = dict.fromkeys(["value", "low", "high"], "double")
    return _table(rows, outcome="string", measure="string", **figures, rows="int64")


def _table(rows: Iterable[tuple[Any, ...]], /, **types: str) -> pa.Table:
    schema = pa.schema({"cluster": "int32"} | types)
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
