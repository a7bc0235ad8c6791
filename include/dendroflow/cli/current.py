"""`dendroflow current`."""

from argparse import Namespace

from dendroflow.publishing import current
from dendroflow.reporting.history import current_folders


def run(options: Namespace) -> int:
    if options.table:
        print(current(options.table).uri().removeprefix("file://"))
    else:
        for table, folder in current_folders().items():
            print(f"{table}\t{folder.removeprefix('file://')}")
    return 0
