"""`dendroflow withdraw`."""

from argparse import ArgumentParser, Namespace
from datetime import date

from dendroflow.cli.history import rebuilding_advice
from dendroflow.cli.options import add_destination


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("date", type=date.fromisoformat, metavar="DATE", help="As YYYY-MM-DD.")
    add_destination(parser)


def run(options: Namespace) -> int:
    from dendroflow.cli.readers import changed_by, tell_readers
    from dendroflow.pipelines.table.repair import withdraw

    history, is_loaded = changed_by(
        lambda: withdraw(options.table, options.date, options.destination)
    )
    print(f"Withdrew {options.date} of {history.table}. Its files stay.")
    if entry := history.current:
        print(f"Current: {entry.day}, in {history.result(entry).uri().removeprefix('file://')}")
    else:
        print("The table now has no current result.")
    for line in rebuilding_advice(history):
        print(line)
    return 0 if tell_readers(history, withdrawn=str(options.date)) and is_loaded else 1
