"""The result that a command reads: a table's, or that in a folder."""

from argparse import ArgumentParser, Namespace
from datetime import date
from typing import TYPE_CHECKING

from dendroflow.errors import InputError

if TYPE_CHECKING:
    from dendroflow.publishing.results import Result


def add_result(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="NAME", help="A table's name, or the folder of a result.")
    add("--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="Default: the current one.")


def chosen_result(options: Namespace) -> "Result":
    from dendroflow.pipelines.table.repair import history_of
    from dendroflow.publishing.results import MANIFEST, Result

    name, given = options.table, Result(options.table)
    if given.exists(MANIFEST):
        if options.date in (None, given.manifest.day):
            return given
        name = given.manifest.table
    history = history_of(name)
    if not (entry := history.on(options.date) if options.date else history.current):
        when = f"result for {options.date}" if options.date else "current result"
        raise InputError(f"{history.table} has no {when}. See: dendroflow history {history.table}")
    return history.result(entry)
