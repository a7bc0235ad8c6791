"""`dendroflow graph`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from dendroflow.cli.single_fit import run_algorithm
from dendroflow.pipelines.graph.settings import PowerIterationConfig


def run(options: Namespace) -> int:
    files = ["labels.parquet"]
    return run_algorithm("power_iteration", PowerIterationConfig, options, files, _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    yield f"{len(found['sizes'])} clusters, of sizes {', '.join(map(str, found['sizes']))}"
    if (ending := found["sources"][str(found["k"])][1]) != "converged":
        yield f"They are approximate: the iteration was {ending}."
    if found["unlabelled"]:
        yield f"{found['unlabelled']:,} have no cluster: see the reasons in labels.parquet."
