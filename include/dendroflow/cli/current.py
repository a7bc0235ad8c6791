"""`dendroflow current`."""

from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="Default: list every table.")


def run(options: Namespace) -> int:
    from dendroflow.publishing import current, current_folders

    if options.table:
        result = current(options.table)
        result.check()
        print(result.uri().removeprefix("file://"))
    else:
        for table, folder in current_folders().items():
            print(f"{table}\t{folder.removeprefix('file://')}")
    return 0
