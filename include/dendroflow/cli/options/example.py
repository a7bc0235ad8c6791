"""The options of `dendroflow example`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import count

ABOUT = "write the drifting example table, a CSV file a night from 2025-01-01"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--nights", type=count, metavar="N", default=14, help="(default: 14)")
    add("--out", type=Path, metavar="DIR", default="example", help="(default: example)")
