"""A published result's rows in the reporting table."""

from dendroflow.publishing.results import Manifest, Result
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Figure, Outcome
from dendroflow.storage.runs import REPORT

STAGE = "publish"


def recorded(result: Result, run: Folder) -> Outcome:
    """Give a run the result's report, for the page, and return its figures."""
    result.copy(REPORT, run)
    return Outcome(figures=_figures(result.manifest))


def _figures(result: Manifest) -> list[Figure]:
    values = {
        "night": int(f"{result.day:%Y%m%d}"),
        "k": len(result.clusters),
        "rows": result.rows,
        "rejected_rows": result.rejected_rows,
        "stale": int(result.stale_since is not None),
        "drift_limit": result.config["drift_limit"],
        "drift": result.changes.drift if result.changes else None,
        "moved_rows": result.changes.moved_rows if result.changes else None,
    }
    table = result.table
    return [
        Figure(measure=measure, value=value, dataset=table)
        for measure, value in values.items()
        if value is not None
    ] + [
        Figure(measure="cluster_size", value=one.rows, dataset=table, k=one.id, index=one.name)
        for one in result.clusters
    ]
