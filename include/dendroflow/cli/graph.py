"""`dendroflow graph`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from dendroflow.cli.options import add_out_and_config, count, described_by, numbers, read_settings
from dendroflow.pipelines.graph.settings import PowerIterationConfig


def add_options(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group(required=True)
    add = described_by(PowerIterationConfig, either.add_argument)
    add("--edges", metavar="FILE")
    add("--table", metavar="FILE")
    add = described_by(PowerIterationConfig, parser.add_argument)
    add("--k", dest="ks", type=numbers, metavar="LIST")
    add("--weight", metavar="COLUMN")
    add("--neighbours", type=count, metavar="N")
    add("--ignore", action="append", metavar="COLUMN")
    add_out_and_config(parser)


def run(options: Namespace) -> int:
    from dendroflow.cli.dag_run import run_single_job

    config = read_settings(PowerIterationConfig, options)
    return run_single_job("power_iteration", config, options.out, ["labels.parquet"], _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    yield f"{len(found['sizes'])} clusters, of sizes {', '.join(map(str, found['sizes']))}"
    if (ending := found["sources"][str(found["k"])][1]) != "converged":
        yield f"They are approximate: the iteration was {ending}."
    if found["unlabelled"]:
        yield f"{found['unlabelled']:,} have no cluster: see the reasons in labels.parquet."
