"""Publishes a table's results, and finds the current one for its readers."""

from dendroflow.errors import InputError
from dendroflow.nightly.results import Result
from dendroflow.reporting.history import current_folders


def current(table: str) -> Result:
    """The table's current result. It stays whole and the same, whatever is published later."""
    if table not in (folders := current_folders()):
        known = f" These have: {', '.join(folders)}" if folders else ""
        raise InputError(f"The table {table!r} has no published result.{known}")
    return Result(folders[table])
