"""Ends the record of tries that were killed, of which no listener hears."""

from collections.abc import Iterable
from datetime import UTC, datetime

from dendroflow.storage.records import Attempt
from dendroflow.storage.runs import RunFolder


def close_open_attempts(folder: RunFolder, attempts: Iterable[Attempt]) -> None:
    for attempt in attempts:
        if attempt.state == "running":
            seconds = (datetime.now(UTC) - attempt.started_at).total_seconds()
            ending = {"state": "failed", "seconds": seconds, "error": "Interrupted"}
            folder.note(attempt.model_copy(update=ending))
