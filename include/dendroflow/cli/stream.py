"""`dendroflow stream`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from tabulate import tabulate

from dendroflow.cli.single_fit import run_algorithm
from dendroflow.pipelines.stream.settings import StreamConfig


def run(options: Namespace) -> int:
    return run_algorithm("streaming_kmeans", StreamConfig, options, [], _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    yield f"New files: {found['files']:,}. State and labels: {found['state']}"
    if found["history"]:
        yield tabulate(found["centres"], ["cluster", *found["columns"]], showindex=True)
