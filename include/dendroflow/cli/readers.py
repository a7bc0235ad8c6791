"""Tells a table's readers that a command has changed its current result."""

import sys
from collections.abc import Callable

from dendroflow.orchestration.announce import announce
from dendroflow.pipelines.table.destinations import DestinationBehind
from dendroflow.publishing.history import History


def changed_by(change: Callable[[], History]) -> tuple[History, bool]:
    """The changed history, and whether its destination has followed. If not, it says why."""
    try:
        return change(), True
    except DestinationBehind as error:
        print(f"dendroflow: {error}", file=sys.stderr)
        return error.history, False


def tell_readers(history: History, **more: str) -> bool:
    """False if an Airflow is set up here, but could not be told."""
    entry = history.current
    extra = {
        "table": history.table,
        "day": str(entry.day) if entry else None,
        "folder": history.result(entry).uri() if entry else None,
    }
    try:
        told = announce(history.table, extra | more)
    except OSError as error:
        advice = "Run the command again to tell them"
        print(f"dendroflow: readers were not told: {error}. {advice}", file=sys.stderr)
        return False
    for airflow in told:
        print(f"Updated the Asset dendroflow_{history.table} in {airflow}.")
    return True
