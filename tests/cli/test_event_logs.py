import re
import shlex

import numpy as np
import pandas as pd
import pytest

from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.table import prepare
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.runs import RunFolder
from tests.pipelines.table.support import planned

N = 300
RNG = np.random.default_rng(0)
REPEATING, UNIQUE = RNG.integers(0, 60, N), np.arange(N) + 1000
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, N), "D")
AMOUNT = {"amount": RNG.lognormal(3, 1, N).round(2)}


def prepared(tmp_path, columns, **settings):
    night = planned(tmp_path, pd.DataFrame(columns | AMOUNT), 0, **settings)
    run_stage("prepare", prepare.run, night, folder := RunFolder.of("dag", f"run{len(settings)}"))
    return read_profile(folder)


def suggested(message):
    return shlex.split(re.search(r"^  (--id .*)$", message, re.MULTILINE)[1])


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"customer_id": REPEATING, "date": DAYS}, {}),
        ({"CustomerID": REPEATING}, {}),
        ({"id": REPEATING}, {}),
        ({"user": [f"u{each}" for each in REPEATING], "when": DAYS.strftime("%d/%m/%Y %H:%M")}, {}),
        ({"sensor_id": REPEATING, "at": DAYS, "group": RNG.random(N)}, {}),
        ({"Customer ID": REPEATING, "order_id": UNIQUE, "store_id": UNIQUE % 30}, {}),
        ({"user_id": REPEATING, "id": UNIQUE, "day": DAYS, 'a"; --': RNG.random(N)}, {}),
        ({"plate": REPEATING}, {"id": "plate"}),
    ],
    ids=lambda each: "-".join(each),
)
def test_a_log_stops_with_a_query_that_runs(columns, settings, tmp_path):
    with pytest.raises(InputError, match="log of events") as stop:
        prepared(tmp_path, columns, **settings)
    _, entity, _, query = suggested(str(stop.value))
    assert entity == next(iter(columns))
    assert prepared(tmp_path, columns, id=entity, aggregate=query).rows == len({*REPEATING})


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"customer_id": UNIQUE, "store_id": REPEATING, "joined": DAYS}, {}),
        ({"id": UNIQUE, "account_manager_id": REPEATING, "joined": DAYS}, {}),
        ({"loan_id": UNIQUE, "customer_id": REPEATING, "date": DAYS}, {}),
        ({"store_id": REPEATING, "joined": DAYS}, {}),
        ({"product_id": REPEATING % 5, "date": DAYS}, {}),
        ({"customer_age": REPEATING, "date": DAYS}, {}),
        ({"customer_id": REPEATING, "date": DAYS}, {"preparation": {"ignore": ["customer_id"]}}),
        ({"order_id": UNIQUE, "customer_id": REPEATING}, {"id": "order_id"}),
    ],
    ids=lambda each: "-".join(each),
)
def test_other_tables_and_rows_that_are_asked_for_pass(columns, settings, tmp_path):
    assert prepared(tmp_path, columns, **settings).rows == N


def test_the_purchase_log_stops_and_its_query_clusters_and_assigns(
    shared_data, tmp_path, monkeypatch, blank_reports, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["cluster", str(shared_data / "business/cdnow-purchases.csv")])
    options = suggested(message := capsys.readouterr().err)
    assert "69,659 rows hold 23,570 different values" in message
    log = pd.read_csv(shared_data / "business/cdnow-purchases.csv").query("customer_id <= 300")
    log.to_csv("log.csv", index=False)
    day = ["--date", "1998-06-30"]
    assert main(["cluster", "log.csv", *options, *day, "--k", "3"]) == 0
    labels = pd.read_csv("out/labels.csv")[["id", "cluster"]]
    assert sorted(labels["id"]) == list(range(1, 301))

    customers = log.groupby("customer_id").agg(
        recency=("date", lambda days: (pd.Timestamp(day[1]) - pd.Timestamp(days.max())).days),
        frequency=("date", "size"),
        mean_cds=("cds", "mean"),
        total_amount=("amount", "sum"),
    )
    customers.to_csv("customers.csv")
    for file in "log.csv", "customers.csv":
        assert main(["assign", "out", file, *day]) == 0
        assigned = pd.read_csv("assigned/labels.csv")[["id", "cluster"]]
        assert len(assigned.merge(labels)) == 300
