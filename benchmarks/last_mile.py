"""What rules, outcomes and explanations add to a run, and how long one row's explanation takes.

python -m benchmarks.last_mile FOLDER, which holds loans.csv and telco.csv.

Each table is run in this process, once to load the kernels and then REPEATS times. The steps are
timed within the run. A command also has its imports, so there their share is smaller.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pandas as pd
from tabulate import tabulate

from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig

REPEATS = 2
STEPS = {
    "draft.rules_of_run": "rules",
    "draft.outcomes_of_run": "outcomes",
    "report.description.strangest_rows": "explanations",
    "report.description.summarise": "explanations",
    "publish.keep_rows": "explanations",
}
KINDS = list(dict.fromkeys(STEPS.values()))


def measure(file: Path, outcome: str) -> list[float]:
    seconds = Counter()

    def timed(kind, function):
        def call(*arguments, **more):
            started = time.process_time()
            found = function(*arguments, **more)
            seconds[kind] += time.process_time() - started
            return found

        return call

    config = TableConfig.parse({"source": str(file), "k": "4..8", "outcome": outcome})
    with ExitStack() as patches:
        for step, kind in STEPS.items():
            name = f"dendroflow.pipelines.table.{step}"
            patches.enter_context(patch(name, timed(kind, resolve_name(name))))
        for turn in range(1 + REPEATS):
            night = plan_night(config, f"{file.stem}-{turn}", date.today(), Switches())
            result = timed("run", run_night)(night).result
            if not turn:
                seconds.clear()
    added = sum(seconds[kind] for kind in KINDS)
    timed("one row", result.explain)(result.manifest.rows // 2)
    means = [seconds[kind] / REPEATS for kind in ("run", *KINDS)]
    return [
        result.manifest.rows,
        *means,
        100 * added / (seconds["run"] - added),
        seconds["one row"],
    ]


def write_generated(file: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    points = random.normal(0, 3, (6, 10))[random.integers(0, 6, rows)] + random.normal(
        size=(rows, 10)
    )
    table = pd.DataFrame(points).add_prefix("x").assign(left=random.random(rows) < 0.2)
    table.to_parquet(file)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=300_000, help="of the generated table")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["DENDROFLOW_HOME"] = home
        outcomes = {
            options.folder.resolve() / "loans.csv": "Status",
            options.folder.resolve() / "telco.csv": "churn",
            write_generated(Path(home, "generated.parquet"), options.rows): "left",
        }
        found = [[file.stem, *measure(file, outcome)] for file, outcome in outcomes.items()]
    print("In CPU seconds")
    print(tabulate(found, ["table", "rows", "run", *KINDS, "added, %", "one row"], floatfmt=".3g"))


if __name__ == "__main__":
    main()
