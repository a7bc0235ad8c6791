import re
from datetime import UTC, date, datetime

import sqlalchemy as sa

from benchmarks.page import fill
from dendroflow.cli import main
from dendroflow.reporting.table import current, report, results, transaction
from tests.support import ROOT


def test_the_documented_queries_run(database):
    fill(2)
    page = (ROOT / "docs/reference/reporting.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    with transaction() as connection:
        run = connection.scalar(sa.select(sa.func.max(report.c.run_id)))
        place = {"table_name": "stores", "day": date(2031, 1, 1), "folder": "f"}
        made_by = {"dag_id": "table_stores", "run_id": run, "published_at": datetime.now(UTC)}
        connection.execute(results.insert(), place | made_by | {"number": 1})
        connection.execute(current.insert(), place | {"last_number": 1, "next_cluster": 8})
        failing = report.update().filter_by(measure="task_seconds", task_id="mllib")
        connection.execute(failing, {"state": "failed"})
        rates, sizes, failures = (connection.execute(sa.text(each)).all() for each in queries)
    assert len(rates) == 18
    assert rates[0].hit_rate > 0.8 > 0.5 > rates[-1].hit_rate
    assert [(row.table_name, row.cluster) for row in sizes] == [("stores", id) for id in range(8)]
    assert [row.task_id for row in failures] == ["mllib", "mllib"]


def test_the_command_prints_a_tables_clusters(capsys):
    fill(1)
    assert main(["report", "--last", "5"]) == 0
    assert re.findall(r"^stores +(\d) +\d+$", capsys.readouterr().out, re.M) == list("01234567")
