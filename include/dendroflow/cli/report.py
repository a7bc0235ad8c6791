"""`dendroflow report`."""

import sys
from argparse import ArgumentParser, Namespace

from dendroflow.cli.options import count
from dendroflow.errors import InputError


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--last", type=count, default=1, metavar="N", help="The N latest runs. Default: 1.")
    add("--run", metavar="RUN_ID", help="This run only.")
    add("--csv", action="store_true", help="Every row as CSV, in place of the summary.")


def run(options: Namespace) -> int:
    from dendroflow.reporting.export import write_csv
    from dendroflow.reporting.summary import describe_run, latest_runs

    runs = latest_runs(options.last, options.run)
    if options.run and not runs:
        raise InputError(f"The reporting table has no run {options.run}")
    if options.csv:
        write_csv(sys.stdout, (row for rows in runs for row in rows))
    else:
        print("\n\n\n".join(map(describe_run, runs)) or "No runs yet. Try: dendroflow study")
    return 0
