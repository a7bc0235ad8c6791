"""Publishes a table's results, and finds the current one for its readers."""

from dendroflow.errors import InputError
from dendroflow.publishing import registry
from dendroflow.publishing.results import Result
from dendroflow.reporting.table import current as pointers
from dendroflow.reporting.table import rows_as_stored


def current(table: str) -> Result:
    """The table's current result. It stays whole and the same, whatever is published later.

    Example:
        >>> result = current("customers")
        >>> result.labels().column_names[:3]
        ['id', 'cluster', 'level_1']
        >>> [(each.id, each.rows) for each in result.manifest.clusters]
        [(0, 120), (1, 90), (2, 60)]
    """
    if table not in (folders := current_folders(table)):
        known = ", ".join(current_folders())
        hint = f" These have: {known}" if known else ""
        raise InputError(f"The table {table!r} has no published result.{hint}")
    return Result(folders[table])


def current_folders(table: str | None = None) -> dict[str, str]:
    """Each table's, or at least this one's. It takes no lock, and writes nothing."""
    folders = {row.table_name: row.folder for row in rows_as_stored(pointers)}
    for name in () if table in folders else set(registry.table_names()) - set(folders):
        # The database may be new, and has then yet to learn of the table.
        if (history := registry.read_file(name)) and history.current:
            folders[name] = history.result(history.current).uri()
    return dict(sorted(folders.items()))
