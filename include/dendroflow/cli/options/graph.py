"""The options of `dendroflow graph`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import count, numbers

ABOUT = "run the power_iteration DAG: cluster a graph, or a table by its nearest neighbours"


def add_to(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--edges", metavar="FILE", help="two nodes a row, and maybe a weight")
    either("--table", metavar="FILE", help="rows to link to their nearest neighbours")
    add = parser.add_argument
    add("--k", dest="ks", type=numbers, metavar="LIST", help="for modularity to pick from (2..10)")
    add("--weight", metavar="COLUMN", help="or none (default: weight, or the last of three)")
    add("--neighbours", type=count, metavar="N", help="links from each row (default: 15)")
    add("--ignore", action="append", metavar="COLUMN", help="leave this column of the table out")
    add("--out", type=Path, metavar="DIR", default="out", help="for the results (default: out)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
