"""The options of `dendroflow history`."""

from argparse import ArgumentParser

from dendroflow.cli.arguments import count

ABOUT = "list a table's results by date, and check their files"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", nargs="?", metavar="NAME", help="(default: every table)")
    add("--last", type=count, metavar="N", help="only the N latest (default: all)")
