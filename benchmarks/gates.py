"""How many breakages the gates stop, and how many honest nights they fail.

python benchmarks/gates.py tables | series | nights
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from gates_cases import ID, breakages, honest_changes, rfm, with_ids
from tabulate import tabulate

from dendroflow.pipelines.table import prepare
from dendroflow.pipelines.table.gates.checks import GateFailed, check_batch
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.preparation.table_input import ingest
from dendroflow.sources import drifting
from dendroflow.storage.runs import RunFolder

FIRST = date(2025, 1, 1)
QUICK = {"k": 4, "sample": 400}
"""Few gates depend on the clusters, so most nights are fitted cheaply."""


class Table:
    """A nightly table. Each method gives the message of the gate that failed, or None."""

    def __init__(self, scratch, name, **settings):
        self.file, self.name, self.settings = scratch / "input.csv", name, settings
        self.folder = RunFolder.of("gates", "check")

    def publish(self, rows, day):
        def run(accept):
            self.result = run_night(self._night(rows, day, accept)).result

        if failure := _failure(run, False):
            run(True)
        return failure

    def check(self, rows, day):
        return _failure(prepare.run, self._night(rows, day), self.folder)

    def assign(self, rows):
        ingested = ingest(self._night(rows, FIRST), self.folder, self.result.model.metadata.plan)
        return _failure(check_batch, self.result, self.folder, *ingested, FIRST)

    def _night(self, rows, day, accept=False):
        rows.to_csv(self.file, index=False)
        config = TableConfig.parse({"source": str(self.file)} | self.settings)
        return plan_night(config, self.name, day, Switches(accept=accept))


def _failure(function, *arguments):
    try:
        function(*arguments)
    except GateFailed as error:
        return str(error)
    return None


def without_reference():
    """As if release 0.2.0 had stored the result."""
    from dendroflow.publishing.model.table_model import TableModel

    load = TableModel.load
    return patch.object(TableModel, "load", lambda folder: replace(load(folder), reference=None))


def tables(data, scratch, names):
    """Half of each table is the good night. With IDs most rows recur, and without them none."""
    files = sorted([*data.glob("real/*.csv"), *data.glob("business/*.csv")])
    counts = defaultdict(Counter)
    for file in files:
        if "purchases" in file.name or (names and file.stem not in names):
            continue
        whole = pd.read_csv(file).drop(columns=["label", "label_2", "CustomerID"], errors="ignore")
        whole = whole.iloc[:, :60].sample(frac=1, random_state=0, ignore_index=True)[:3000]
        for kind, case, is_broken, failure in _cases(scratch, file.stem, whole):
            counts[is_broken, case][kind] += bool(failure)
            counts[is_broken, case][kind, "all"] += 1
            if bool(failure) != is_broken:
                print(f"{file.stem}, {kind}, {case}: {failure or 'passed'}"[:330], flush=True)
    kinds = ["IDs", "no IDs", "no reference", "batch"]
    for is_broken, title in (True, "breakage stopped"), (False, "false alarm"):
        rows = {case: each for (broken, case), each in counts.items() if broken == is_broken}
        rows["all"] = sum(rows.values(), Counter())
        cells = [
            [case, *(f"{each[kind]}/{each[kind, 'all']}" for kind in kinds)]
            for case, each in rows.items()
        ]
        print(tabulate(cells, [title, *kinds], "github"), "\n")


def _cases(scratch, name, whole):
    half, tomorrow = len(whole) // 2, FIRST + timedelta(1)
    for kind, rows in ("IDs", with_ids(whole)), ("no IDs", whole):
        table, rng = Table(scratch, f"{name}-{len(kind)}", **QUICK), np.random.default_rng(0)
        earlier, unseen = rows[:half], rows[half:]
        table.publish(earlier, FIRST)
        model = table.result.model
        clusters = model.assign(rows)["cluster"].to_pandas()
        tonight = rows[half // 20 : half + half // 20] if ID in rows else unseen
        cases = [(*each, True) for each in breakages(tonight, model.metadata.plan.used, rng)]
        cases += [(*each, False) for each in honest_changes(earlier, unseen, clusters, rng)]
        for case, changed, is_broken in cases:
            yield kind, case, is_broken, table.check(changed, tomorrow)
            if ID in rows:
                with without_reference():
                    yield "no reference", case, is_broken, table.check(changed, tomorrow)
            elif is_broken or case == "other rows":
                yield "batch", case, is_broken, table.assign(changed)
        if ID not in rows:
            for _, segment in unseen.groupby(clusters):
                yield "batch", "one segment", False, table.assign(segment)
            for column in rng.choice(model.metadata.plan.used, 3):
                ordered = unseen.dropna(subset=column).sort_values(column)
                yield "batch", "one end of a column", False, table.assign(ordered[: half // 5])


def series(data, scratch, names):
    """Recency, frequency and spend, built in several ways."""
    purchases = pd.read_csv(data / "business/cdnow-purchases.csv", parse_dates=["date"])
    purchases = purchases[purchases.customer_id % 4 == 0]  # The gates sample about as many.
    ways = {"cumulative": {}, "30-days": {"window": 30}, "90-days": {"window": 90}}
    ways |= {
        f"{days}-days-with-lapsed": {"window": days, "keeps_lapsed": True} for days in (180, 365)
    }
    calendars = {"monthly": pd.date_range("1997-07-01", "1998-07-01", freq="MS")}
    calendars |= {"quarterly": pd.date_range("1997-07-01", "1998-07-01", freq="QS")}
    for start, nights in ("1997-01-01", 14), ("1997-03-28", 6), ("1997-12-01", 4):
        calendars[f"daily-{start}"] = pd.date_range(start, periods=nights)
    for way, options in ways.items():
        for calendar, days in calendars.items():
            for kind in "IDs", "no-IDs":
                if all(name in f"{way}-{calendar}-{kind}" for name in names):
                    nights = ((day.date(), rfm(purchases, day, **options)) for day in days)
                    dropped = [] if kind == "IDs" else ["customer_id"]
                    nights = ((day, rows.drop(columns=dropped)) for day, rows in nights)
                    _follow(Table(scratch, f"{way}-{calendar}-{kind}", **QUICK), nights)


def nights(data, scratch, names):
    """All of CDNOW's customers, and the example. The name `quick` fits them cheaply."""
    purchases = pd.read_csv(data / "business/cdnow-purchases.csv", parse_dates=["date"])
    monthly = pd.date_range("1997-07-01", "1998-07-01", freq="MS").date
    cycle = [FIRST + timedelta(night) for night in range(drifting.CYCLE + 1)]
    histories = {
        "monthly": ((day, rfm(purchases, day)) for day in monthly),
        "daily": (
            (day, rfm(purchases, day)) for day in pd.date_range("1997-07-01", periods=61).date
        ),
        "drifting": ((day, drifting.customers(day)[0].to_pandas()) for day in cycle),
    }
    for name in [each for each in histories if each in names] or histories:
        _follow(Table(scratch, name, **QUICK if "quick" in names else {}), histories[name])


def _follow(table, nights):
    failures = {day: table.publish(rows, day) for day, rows in nights}
    alarms = {day: failure for day, failure in failures.items() if failure}
    print(f"{table.name}: {len(alarms)} alarms in {len(failures) - 1} nights after the first")
    for day, failure in alarms.items():
        print(f"  {day}: {failure}"[:330], flush=True)


def main():
    parts = {"tables": tables, "series": series, "nights": nights}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*", help="only these tables, or series with these words")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    options = parser.parse_args()
    blank = patch("dendroflow.pipelines.table.draft.render", return_value="")
    with tempfile.TemporaryDirectory() as scratch, blank:
        os.environ["DENDROFLOW_HOME"] = f"{scratch}/home"
        parts[options.part](options.data, Path(scratch), options.names)


if __name__ == "__main__":
    main()
