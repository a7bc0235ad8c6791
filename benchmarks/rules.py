"""How often the rules' SQL gives unseen rows their cluster, beside a decision tree of that size.

python -m benchmarks.rules FOLDER, which holds loans.csv, telco.csv, survey.csv and mall.csv.

Each table is clustered with k = 4..8, and its rules are fitted on four fifths of the rows. DuckDB
then reads the file and runs the SQL on the other fifth. The figures are means over five folds.
"""

import argparse
import os
import tempfile
import time
from datetime import date
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
from sklearn.tree import DecisionTreeClassifier
from tabulate import tabulate

from dendroflow.core.decision_list import MAX_CONDITIONS
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.preparation.apply import apply_plan
from dendroflow.publishing.rules.fit import fit_rules, ids_of_usual_rows

TABLES = "loans", "telco", "survey", "mall"
FOLDS = 5


def measure(file: Path) -> list:
    config = TableConfig.parse({"source": str(file), "k": "4..8"})
    model = run_night(plan_night(config, file.stem, date.today(), Switches())).result.model
    plan = model.metadata.plan
    rows = duckdb.read_csv(file, all_varchar=True).to_arrow_table()
    clusters = model.assign(rows)["cluster"].to_numpy()
    points = apply_plan(plan, rows).points
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    fit_rules(rows, plan, clusters)  # Loads the kernel.
    label, figures = partial(ids_of_usual_rows, model), []
    for is_seen in (folds != fold for fold in range(FOLDS)):
        started = time.process_time()
        rules = fit_rules(rows.filter(is_seen), plan, clusters[is_seen], label=label)
        seconds = time.process_time() - started
        given = duckdb.read_csv(file).select(f"{rules.sql} AS id").fetchnumpy()["id"]
        tree = DecisionTreeClassifier(max_depth=MAX_CONDITIONS, random_state=0)
        tree.fit(points[is_seen], clusters[is_seen])
        agreement = np.mean((given == clusters)[~is_seen])
        peer = tree.score(points[~is_seen], clusters[~is_seen])
        figures.append([agreement, rules.agreement, peer, len(rules.rules), seconds])
    return [len(np.unique(clusters)), *np.mean(figures, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    with tempfile.TemporaryDirectory() as home:
        os.environ["DENDROFLOW_HOME"] = home
        found = {name: measure(folder / f"{name}.csv") for name in TABLES}
    found["mean"] = np.mean(list(found.values()), axis=0)
    headers = "table", "k", "agreement", "as stated", "CART of depth 4", "rules", "CPU seconds"
    print(tabulate([[name, *each] for name, each in found.items()], headers, floatfmt=".3g"))


if __name__ == "__main__":
    main()
