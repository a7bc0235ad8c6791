"""Follows docs/guide/purchases.md, with every eightieth customer and a server of our own."""

import re
import subprocess

import pandas as pd
import psycopg

from dendroflow.cli import main
from dendroflow.publishing import current
from tests.support import ROOT

GUIDE = (ROOT / "docs/guide/purchases.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def commands(home):
    """As the shell expands them. They then run in this process, which is quicker."""
    script = 'dendroflow() { printf "%s\\t" "$@"; echo; }\n' + "".join(blocks("sh"))
    script = script.replace("~/.dendroflow", str(home))
    lines = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    return [line.split("\t")[:-1] for line in lines]


def test_twelve_months_of_purchases_reach_postgresql(
    shared_data, postgres, dendroflow_home, tmp_path, monkeypatch, capsys, blank_reports
):
    log = pd.read_csv(shared_data / "business/cdnow-purchases.csv").query("customer_id % 80 == 0")
    for name in "data", "configs":
        (dendroflow_home / name).mkdir(parents=True)
    log.to_csv(dendroflow_home / "data/purchases.csv", index=False)
    server = postgres.replace("+psycopg", "")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute("CREATE DATABASE walkthrough")
    url = f"{server}/walkthrough"
    settings = re.sub(r"postgresql://.*", url, blocks("yaml")[0])
    (dendroflow_home / "configs/customers.yaml").write_text(settings)
    monkeypatch.chdir(tmp_path)
    for command in commands(dendroflow_home):
        assert main(command) == 0, capsys.readouterr().err

    explained = current("customers").explain(1040, nights=11)
    nights = [*reversed(explained.earlier), explained]
    expected = [(each.day, each.cluster.id, each.cluster.name or None) for each in nights]
    with psycopg.connect(url) as warehouse:
        assert warehouse.execute(blocks("sql")[0]).fetchall() == expected
        named = "SELECT id::int FROM customers_current WHERE name = 'Bought once'"
        ids = {id_ for (id_,) in warehouse.execute(named)}
        total = warehouse.execute("SELECT count(*) FROM customers_labels").fetchone()[0]
    assert (len(expected), total) == (12, 12 * log.customer_id.nunique())
    exported = pd.read_csv("bought-once.csv")
    assert set(exported.customer_id) == ids and exported.frequency.median() == 1
