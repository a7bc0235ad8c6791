"""Which of a source's columns the settings can have any use for."""

from dendroflow.preparation.settings import TableInput
from dendroflow.sources.files import table_format_at
from dendroflow.sources.scans import IsNeeded


def needed_columns(config: TableInput) -> IsNeeded | None:
    """None for all: without `id`, any may be the ID, and a query counts rows by all their cells."""
    settings = config.preparation
    if config.aggregate or not config.id or not (settings.use or settings.ignore):
        return None
    path = config.source.path
    if getattr(config, "keep_rows", 0) and path and not table_format_at(path):
        return None  # An export of kept rows has all columns, since files are not there to join.
    lists = (names for key, names in settings if key != "ignore" and isinstance(names, list | dict))
    given = [config.id, *config.outcome, *(name for names in lists for name in names)]
    named = {name.strip().casefold() for name in given}
    ignored, takes_others = {*settings.ignore}, not settings.use
    return lambda name: name.strip().casefold() in named or (takes_others and name not in ignored)
