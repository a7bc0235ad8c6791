"""The options of `dendroflow compare`."""

from argparse import ArgumentParser
from pathlib import Path

from dendroflow.cli.arguments import count, numbers

ABOUT = "run the mllib_comparison DAG: training time and cohesion of MLlib's algorithms and AHC"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    known = "or, to download it, kddcup_10_percent, kddcup, covtype or ad (default: generate)"
    add("--data", nargs="+", action="extend", metavar="FILE", help=f"a table, {known}")
    add("--out", type=Path, metavar="DIR", default="out", help="for the results (default: out)")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override")
    add("--k", dest="ks", type=numbers, metavar="LIST", help="such as 2..8 (default: 10,20,…,100)")
    names = "of kmeans, bisecting_kmeans, gaussian_mixture and ahc (default: all)"
    add("--algorithms", type=lambda text: text.split(","), metavar="LIST", help=names)
    untimed = "share work between fits, and time none of them alone"
    add("--results-only", dest="timed", action="store_false", default=None, help=untimed)
    add("--restarts", type=count, metavar="N", help="starts at each k (default: 1)")
    add("--iterations", type=count, metavar="N", help="the iteration limit (default: 10)")
    add("--budget-seconds", type=float, metavar="S", help="for each fit (default: 300)")
    add("--budget-gigabytes", type=float, metavar="GB", help="for each fit (default: 4)")
    add("--ignore", action="append", metavar="COLUMN", help="leave this column of your table out")
    add("--labels", action="store_true", default=None, help="also write each row's clusters")
    add(
        "--rows",
        dest="generated_rows",
        type=count,
        metavar="N",
        help="to generate (default: 20000)",
    )
    add("--seed", type=int, metavar="N", help="(default: today's date, or 1 with --data)")
