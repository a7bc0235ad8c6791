"""The options of `dendroflow assign`."""

from argparse import ArgumentParser
from pathlib import Path

ABOUT = "label new rows with a saved model, without a refit"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="TABLE|DIR", help="a table's name, or the folder of a result")
    add("file", metavar="FILE", help="the new rows: a table, or a folder or glob of them")
    add("--out", type=Path, metavar="DIR", default="assigned", help="(default: assigned)")
    add("--sheet", help="a workbook's sheet (default: the one with a table)")
    add("--encoding", default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--accept", action="store_true", help="label the rows even if a gate finds them broken")
