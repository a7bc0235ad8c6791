"""The options of `dendroflow withdraw`."""

from argparse import ArgumentParser
from datetime import date

ABOUT = "take a date's result back, and tell its readers; nothing is deleted"


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("date", type=date.fromisoformat, metavar="DATE", help="as YYYY-MM-DD")
