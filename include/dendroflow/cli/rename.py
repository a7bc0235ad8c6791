"""`dendroflow rename`."""

from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("id", type=int, metavar="ID", help="The cluster's ID.")
    parser.add_argument("text", metavar="TEXT", help='Its new name, or "" for none.')


def run(options: Namespace) -> int:
    from dendroflow.cli.readers import tell_readers
    from dendroflow.pipelines.table.repair import rename
    from dendroflow.publishing import current

    history = rename(options.table, options.id, options.text)
    name = f"is now {options.text}" if options.text else "now has no name"
    print(f"Cluster {options.id} of {history.table} {name}.")
    print(f"Current: {current(history.table).uri().removeprefix('file://')}")
    return 0 if tell_readers(history) else 1
