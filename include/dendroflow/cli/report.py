"""`dendroflow report`."""

import sys
from argparse import Namespace

from dendroflow.errors import InputError
from dendroflow.reporting.export import write_csv
from dendroflow.reporting.summary import describe_run, latest_runs


def run(options: Namespace) -> int:
    runs = latest_runs(options.last, options.run)
    if options.run and not runs:
        raise InputError(f"The reporting table has no run {options.run}")
    if options.csv:
        write_csv(sys.stdout, (row for rows in runs for row in rows))
    else:
        print("\n\n\n".join(map(describe_run, runs)) or "No runs yet. Try: dendroflow study")
    return 0
