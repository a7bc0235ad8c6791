"""The options of `dendroflow rename`."""

from argparse import ArgumentParser

ABOUT = "name a cluster in the current result and all later ones, without a run"


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="NAME")
    parser.add_argument("id", type=int, metavar="ID", help="the cluster's")
    parser.add_argument("text", metavar="TEXT", help='its new name, or "" for none')
