"""The options of `dendroflow stream`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import count

ABOUT = "run the streaming_kmeans DAG: move the centres by a folder's new files, and stop"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="where the tables arrive")
    add("--k", type=count, metavar="N", help="the number of centres (default: 5)")
    add("--decay", type=float, metavar="X", help="what the past keeps at each file (default: 0.8)")
    add("--name", help="to keep the state under (default: the folder)")
    add("--ignore", action="append", metavar="COLUMN", help="leave this column out")
    add("--out", type=Path, metavar="DIR", default="out", help="for the report (default: out)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
