"""The reporting table's rows as CSV."""

import csv
from collections.abc import Iterable
from typing import IO

import sqlalchemy as sa

from dendroflow.reporting.table import report

FORMULA_STARTS = tuple("=+-@\t\r")


def write_csv(file: IO[str], rows: Iterable[sa.Row]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(report.columns.keys())
    writer.writerows(map(escape_formula, row) for row in rows)


def escape_formula(cell: object) -> object:
    """Keep a spreadsheet from running a name or an error message as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
