"""`dendroflow compare`."""

import csv
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from dendroflow.cli.options import add_out_and_config, count, described_by, numbers, read_settings
from dendroflow.home import shipped
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import COMPARISON, ITERATIONS, LABELS
from dendroflow.sources.uci import KNOWN
from dendroflow.storage.runs import RunFolder


def add_options(parser: ArgumentParser) -> None:
    add = described_by(ComparisonConfig, parser.add_argument)
    data = f"A table, or one of {', '.join(KNOWN)} to download. Default: generate the data."
    add("--data", nargs="+", action="extend", metavar="FILE", help=data)
    add_out_and_config(parser)
    add("--k", dest="ks", type=numbers, metavar="LIST")
    add("--algorithms", type=lambda text: text.split(","), metavar="LIST")
    untimed = "Share work between fits, and time none of them alone."
    add("--results-only", dest="timed", action="store_false", default=None, help=untimed)
    add("--restarts", type=count, metavar="N")
    add("--iterations", type=count, metavar="N")
    add("--budget-seconds", type=float, metavar="S")
    add("--budget-gigabytes", type=float, metavar="GB")
    add("--ignore", action="append", metavar="COLUMN")
    add("--labels", action="store_true", default=None)
    add("--rows", dest="generated_rows", type=count, metavar="N")
    add("--seed", type=int, metavar="N")


def run(options: Namespace) -> int:
    from dendroflow.cli.dag_run import run_dag
    from dendroflow.publishing.outputs import check_replaceable

    def finish(folder: RunFolder) -> str:
        _copy_labels(folder, options.out)
        return f"Cohesion (seconds)\n{_summary(folder.read_text(COMPARISON))}"

    sources = {}
    if options.data:
        names = [each for each in options.data if each in KNOWN and not Path(each).exists()]
        sources = {"download": names, "data": [each for each in options.data if each not in names]}
    file = shipped("include/configs/mllib_comparison.yaml")
    config = read_settings(ComparisonConfig, options, file, **sources)
    if config.labels:
        check_replaceable(options.out.resolve(), _parts(options.out, f"{LABELS}/*/*"))
    return run_dag("mllib_comparison", config, options.out, [COMPARISON, ITERATIONS], finish)


def _copy_labels(folder: RunFolder, out: Path) -> None:
    """Each data set's and algorithm's parts replace all of its earlier ones."""
    from dendroflow.publishing.outputs import replace_files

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
