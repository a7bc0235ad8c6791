"""What the `prepare` job did for the later tasks, which then need not start a job of their own."""

import json
from typing import TYPE_CHECKING, Any

from dendroflow.storage.runs import RunFolder

if TYPE_CHECKING:
    from dendroflow.pipelines.table.publish import Published

OPTION = "--finish-small-table"
"""The job's first argument, followed by the DAG's ID and the run's."""
DRAFT_OPTION = "--draft-result"
"""The same on a cluster, where a job goes on until a large table's result is written."""
_FOLDER = "head_start"


def leave(run: RunFolder, task: str, value: dict[str, Any]) -> None:
    run.write_text(f"{_FOLDER}/{task}.json", json.dumps(value))


def take(run: RunFolder, task: str) -> dict[str, Any] | None:
    """It is given once, so a task that is cleared does its work anew, as do those after it."""
    if not run.exists(name := f"{_FOLDER}/{task}.json"):
        drop(run)
        return None
    value: dict[str, Any] = json.loads(run.read_text(name))
    run.remove(name)
    return value


def drop(run: RunFolder) -> None:
    run.remove(_FOLDER)


def about(published: "Published") -> dict[str, Any]:
    """What the `publish` task returns."""
    result = published.result
    told = {"table": result.manifest.table, "day": str(result.manifest.day)}
    return told | {"folder": result.uri(), "is_current": published.is_current}
