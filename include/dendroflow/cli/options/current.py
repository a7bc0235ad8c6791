"""The options of `dendroflow current`."""

from argparse import ArgumentParser

ABOUT = "print the folder of a table's current result"


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="(default: list every table)")
