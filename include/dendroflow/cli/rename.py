"""`dendroflow rename`."""

from argparse import ArgumentParser, Namespace

from dendroflow.cli.options import add_destination


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("id", type=int, metavar="ID", help="The cluster's ID.")
    parser.add_argument("text", metavar="TEXT", help='Its new name, or "" for none.')
    add_destination(parser)


def run(options: Namespace) -> int:
    from dendroflow.cli.readers import changed_by, tell_readers
    from dendroflow.pipelines.table.repair import rename
    from dendroflow.publishing import current

    history, is_loaded = changed_by(
        lambda: rename(options.table, options.id, options.text, options.destination)
    )
    name = f"is now {options.text}" if options.text else "now has no name"
    print(f"Cluster {options.id} of {history.table} {name}.")
    print(f"Current: {current(history.table).uri().removeprefix('file://')}")
    return 0 if tell_readers(history) and is_loaded else 1
