"""The options of `dendroflow cluster`."""

from argparse import ArgumentParser
from datetime import date
from pathlib import Path

from dendroflow.cli.arguments import span

ABOUT = "cluster one table, and write its labels and a report"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a table, a folder or glob of them, or a table's YAML file")
    add("--id", metavar="COLUMN", help="names each row (default: a column that looks like an ID)")
    add("--k", type=span, metavar="N|A..B", help="the number of clusters (default: best of 2..20)")
    add("--out", type=Path, metavar="DIR", default="out", help="for the results (default: out)")
    add("--algorithm", metavar="NAME", help="auto (default), ahc, kmeans, mixture, mllib_…")
    add("--seed", type=int, metavar="N", help="(default: 0)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
    add = parser.add_argument_group("reading and preparing").add_argument
    add("--use", nargs="+", metavar="COLUMN", help="cluster by these columns alone")
    add("--ignore", nargs="+", metavar="COLUMN", help="leave these columns out")
    add("--decimal", choices=[".", ","], metavar="MARK", help="(default: judged by the numbers)")
    add("--sheet", help="a workbook's sheet (default: the one with a table)")
    add("--encoding", help="such as cp1252 (default: utf-8)")
    add = parser.add_argument_group("from run to run").add_argument
    add("--name", help="runs with one name share a history (default: those of one file)")
    add("--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="(default: today, in UTC)")
    add("--accept", action="store_true", help="publish even if the table has changed much")
    add("--afresh", action="store_true", help="choose with no regard for the last clusters")
