"""Sends a pass's input to other processes without the rows, which they hold already."""

from collections.abc import Callable
from typing import Any

from dendroflow.core.rows import Floats
from dendroflow.core.tiles import for_one_thread


class TaskPayload:
    """Wraps a named tuple that has `clusters`. Within one process it costs nothing."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        clusters = self._content.clusters
        if len(clusters.members):
            nothing = clusters.points[:0]
            centres = nothing if clusters.centres is clusters.points else clusters.centres
            clusters = clusters._replace(points=nothing, centres=centres)
        return TaskPayload, (self._content._replace(clusters=clusters),)

    def with_rows(self, rows: Floats) -> Any:
        clusters = self._content.clusters
        if not len(clusters.points):
            points = rows.take(clusters.members, axis=0)
            centres = clusters.centres if len(clusters.centres) else points
            clusters = clusters._replace(points=points, centres=centres)
            self._content = self._content._replace(clusters=clusters)
        return self._content


def on_content(
    task: Callable[[Any, range], Any], shared: tuple[Floats, TaskPayload], blocks: range
) -> Any:
    rows, payload = shared
    content = payload.with_rows(rows)
    rule = content.rule._replace(norm=for_one_thread(content.rule.norm))
    return task(content._replace(rule=rule), blocks)
