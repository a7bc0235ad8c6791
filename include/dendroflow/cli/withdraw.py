"""`dendroflow withdraw`."""

from argparse import Namespace

from dendroflow.cli.history import rebuilding_advice
from dendroflow.cli.readers import tell_readers
from dendroflow.pipelines.table.repair import withdraw


def run(options: Namespace) -> int:
    history = withdraw(options.table, options.date)
    print(f"Withdrew {options.date} of {history.table}. Its files stay.")
    if entry := history.current:
        print(f"Current: {entry.day}, in {history.result(entry).uri().removeprefix('file://')}")
    else:
        print("The table now has no current result.")
    for line in rebuilding_advice(history):
        print(line)
    return 0 if tell_readers(history, withdrawn=str(options.date)) else 1
