"""`dendroflow stream`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from tabulate import tabulate

from dendroflow.cli.options import add_out_and_config, count, described_by, read_settings
from dendroflow.pipelines.stream.settings import StreamConfig


def add_options(parser: ArgumentParser) -> None:
    add = described_by(StreamConfig, parser.add_argument)
    add("folder", metavar="FOLDER")
    add("--k", type=count, metavar="N")
    add("--decay", type=float, metavar="X")
    add("--name")
    add("--ignore", action="append", metavar="COLUMN")
    add_out_and_config(parser)


def run(options: Namespace) -> int:
    from dendroflow.cli.dag_run import run_single_job

    config = read_settings(StreamConfig, options)
    return run_single_job("streaming_kmeans", config, options.out, [], _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    yield f"New files: {found['files']:,}. State and labels: {found['state']}"
    if found["history"]:
        yield tabulate(found["centres"], ["cluster", *found["columns"]], showindex=True)
