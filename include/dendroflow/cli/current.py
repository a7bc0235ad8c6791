"""`dendroflow current`."""

from argparse import Namespace

from dendroflow.publishing import current, current_folders


def run(options: Namespace) -> int:
    if options.table:
        result = current(options.table)
        result.check()
        print(result.uri().removeprefix("file://"))
    else:
        for table, folder in current_folders().items():
            print(f"{table}\t{folder.removeprefix('file://')}")
    return 0
