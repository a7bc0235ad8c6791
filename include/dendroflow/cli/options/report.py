"""The options of `dendroflow report`."""

from argparse import ArgumentParser

from dendroflow.cli.arguments import count

ABOUT = "print timings and hits from the reporting table"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--last", type=count, default=1, metavar="N", help="the N latest runs (default: 1)")
    add("--run", metavar="RUN_ID", help="this run only")
    add("--csv", action="store_true", help="every row as CSV, in place of the summary")
