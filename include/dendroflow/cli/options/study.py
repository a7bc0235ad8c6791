"""The options of `dendroflow study`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import numbers, span

ABOUT = "run the index_study DAG: which validity index finds the true number of clusters?"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DIR", help="tables with a label column (default: generate)")
    add("--out", type=Path, metavar="DIR", default="out", help="for the results (default: out)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
    add("--k", type=span, metavar="A..B", help="the values of k to try (default: 3..9)")
    add("--dimensions", type=numbers, metavar="LIST", help="such as 2,5,10 (default: 1..20)")
    add("--linkage", help="single, complete, average (default), weighted, ward, centroid, median")
    add("--metric", help="AHC's distance: euclidean (default), sqeuclidean, manhattan, cosine")
    add("--seed", type=int, metavar="N", help="(default: today's date, or 1 with --data)")
    add("--checkpoint-every", type=int, metavar="MERGES", help="(default: each pass and minute)")
    add = parser.add_argument_group("your own tables (with --data)").add_argument
    whole = "use each table whole, not its first 1..20 columns"
    add("--unprojected", dest="project", action="store_false", default=None, help=whole)
    add("--noise-label", metavar="LABEL", help="marks rows of no cluster (default: none)")
    add = parser.add_argument_group("generated data (without --data)").add_argument
    add("--true-ks", type=numbers, metavar="LIST", help="numbers of clusters (default: 3,5,7)")
    add("--points-per-cluster", type=int, metavar="N", help="(default: 100)")
    add("--sigma", type=float, metavar="X", help="each cluster's spread (default: 0.05)")
    add("--size-ratio", type=float, metavar="X", help="largest / smallest cluster (default: 1)")
    add("--noise-columns", type=int, metavar="N", help="added uniform columns (default: 0)")
