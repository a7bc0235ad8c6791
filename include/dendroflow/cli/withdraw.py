"""`dendroflow withdraw`."""

from argparse import ArgumentParser, Namespace
from datetime import date

from dendroflow.cli.history import rebuilding_advice


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("date", type=date.fromisoformat, metavar="DATE", help="As YYYY-MM-DD.")


def run(options: Namespace) -> int:
    from dendroflow.cli.readers import tell_readers
    from dendroflow.pipelines.table.repair import withdraw

    history = withdraw(options.table, options.date)
    print(f"Withdrew {options.date} of {history.table}. Its files stay.")
    if entry := history.current:
        print(f"Current: {entry.day}, in {history.result(entry).uri().removeprefix('file://')}")
    else:
        print("The table now has no current result.")
    for line in rebuilding_advice(history):
        print(line)
    return 0 if tell_readers(history, withdrawn=str(options.date)) else 1
