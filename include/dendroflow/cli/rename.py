"""`dendroflow rename`."""

from argparse import Namespace

from dendroflow.cli.readers import tell_readers
from dendroflow.pipelines.table.repair import rename
from dendroflow.publishing import current


def run(options: Namespace) -> int:
    history = rename(options.table, options.id, options.text)
    name = f"is now {options.text}" if options.text else "now has no name"
    print(f"Cluster {options.id} of {history.table} {name}.")
    print(f"Current: {current(history.table).uri().removeprefix('file://')}")
    return 0 if tell_readers(history) else 1
