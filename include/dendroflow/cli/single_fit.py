"""What the commands of power iteration, LDA and streaming k-means share."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dendroflow.cli.following import run_dag
from dendroflow.cli.settings import from_options
from dendroflow.settings import Settings
from dendroflow.storage.runs import REPORT


def run_algorithm(
    dag_id: str,
    model: type[Settings],
    options: Namespace,
    files: Sequence[str],
    summary: Callable[[dict[str, Any]], Iterable[str]],
) -> int:
    """Run the DAG, and print the `summary` of its fit's details."""
    ran = run_dag(
        dag_id, from_options(model, options, options.config), options.out, [*files, REPORT]
    )
    if ran.folder.exists(REPORT):
        print("", *summary(ran.folder.results()[0].fits[0].details), "", sep="\n")
        print(f"Report: {options.out.resolve() / REPORT}")
    return 0 if ran.succeeded else 1
