"""The options of `dendroflow topics`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import numbers

ABOUT = "run the lda_topics DAG: find the topics of some documents"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("documents", metavar="PATH", help="a folder or zip archive of text files, or a table")
    add("--column", help="the table's text (default: its wordiest column)")
    add("--id", metavar="COLUMN", help="names the table's rows (default: their numbers)")
    add("--k", dest="ks", type=numbers, metavar="LIST", help="for coherence to pick from (2..10)")
    add("--encoding", help="of the text (default: utf-8)")
    add("--out", type=Path, metavar="DIR", default="out", help="for the results (default: out)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
