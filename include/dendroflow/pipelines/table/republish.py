"""Publishes other clusters of a table's current hierarchy. The input is read, but not refitted."""

from dendroflow.errors import InputError
from dendroflow.pipelines.table.destinations import update_destination
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.repair import history_of
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing.results import Result
from dendroflow.storage.selection import LevelChoice
from dendroflow.warehouse.settings import Destination


def publish_level(
    table: str, level: LevelChoice, destination: Destination | str | None = None
) -> Result:
    """Publish this level, from 1 or "recommended", now and on the following nights.

    Example:
        >>> result = publish_level("customers", 1)
        >>> result.manifest.published_level
        1
    """
    return _republish(table, Switches.parse({"level": level}), destination)


def split_cluster(table: str, cluster: int, destination: Destination | str | None = None) -> Result:
    """Publish a cluster's parts in its place, now and on the following nights.

    Example:
        >>> result = split_cluster("customers", 0)
        >>> sum(each.rows for each in result.manifest.clusters if each.parent == 0)
        120
    """
    return _republish(table, Switches.parse({"split": [cluster]}), destination)


def _republish(table: str, switches: Switches, destination: Destination | str | None) -> Result:
    history = history_of(table)
    if not (entry := history.current):
        raise InputError(f"All results of {history.table} are withdrawn")
    settings = history.result(entry).manifest.config
    kept = {key: value for key, value in settings.items() if key in TableConfig.model_fields}
    name = history.table if history.is_named else None
    published = run_night(plan_night(TableConfig.parse(kept), name, entry.day, switches))
    update_destination(published.history, destination)
    return published.result
