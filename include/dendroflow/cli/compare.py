"""`dendroflow compare`."""

import csv
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from dendroflow.cli.following import run_dag
from dendroflow.cli.outputs import check_replaceable, replace_files
from dendroflow.cli.settings import from_options
from dendroflow.home import shipped
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import COMPARISON, ITERATIONS, LABELS
from dendroflow.sources.uci import KNOWN
from dendroflow.storage.runs import REPORT, RunFolder


def run(options: Namespace) -> int:
    sources = {}
    if options.data:
        names = [each for each in options.data if each in KNOWN and not Path(each).exists()]
        sources = {"download": names, "data": [each for each in options.data if each not in names]}
    file = options.config or shipped("include/configs/mllib_comparison.yaml")
    config = from_options(ComparisonConfig, options, file, **sources)
    if config.labels:
        check_replaceable(options.out.resolve(), _parts(options.out, f"{LABELS}/*/*"))

    ran = run_dag("mllib_comparison", config, options.out, [COMPARISON, ITERATIONS, REPORT])
    if ran.folder.exists(REPORT):
        print(f"\nCohesion (seconds)\n{_summary(ran.folder.read_text(COMPARISON))}\n")
        _copy_labels(ran.folder, options.out)
        print(f"Report: {options.out.resolve() / REPORT}")
    return 0 if ran.succeeded else 1


def _copy_labels(folder: RunFolder, out: Path) -> None:
    """Each data set's and algorithm's parts replace all of its earlier ones."""
    for dataset in folder.names(LABELS):
        for algorithm in folder.names(f"{LABELS}/{dataset}"):
            parts = f"{LABELS}/{dataset}/{algorithm}"
            names = [f"{parts}/{name}" for name in folder.names(parts)]
            replace_files(folder, names, out, outdated=_parts(out, parts))


def _parts(out: Path, folders: str) -> list[str]:
    return [str(file.relative_to(out)) for file in out.glob(f"{folders}/part-*.parquet")]


def _summary(table: str) -> str:
    lines: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for row in csv.DictReader(table.splitlines(keepends=True)):
        shown = row["state"]
        if shown == "success":
            whole = " for all k" * (row["timed"] == "sweep")
            shown = f"{float(row['cohesion']):.4g} ({float(row['seconds']):.1f}{whole})"
        lines[row["dataset"], row["k"]][row["algorithm"]] = shown
    body = [{"dataset": dataset, "k": k} | cells for (dataset, k), cells in lines.items()]
    return tabulate(body, "keys", stralign="right")
