import subprocess
import sys
from datetime import UTC, datetime

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from dendroflow.cli import main
from dendroflow.reporting.collect import collect
from dendroflow.reporting.table import LATEST_REVISION, VERSION_TABLE, metadata, report, transaction
from dendroflow.storage.records import Attempt, Fit, Hits, StageResult
from dendroflow.storage.runs import RunFolder

pytestmark = pytest.mark.usefixtures("database")


def note(number, state, run_id="run", day=1, **more):
    started = datetime(2031, 1, day, number, tzinfo=UTC)
    names = {"dag_id": "dag", "run_id": run_id, "task_id": "ahc"}
    attempt = Attempt(**names, number=number, state=state, started_at=started, **more)
    RunFolder.of("dag", run_id).note(attempt)


def commit(datasets):
    fits = [Fit(algorithm="ahc", dataset=name, rows=300, seconds=0.25) for name in datasets]
    hits = [Hits(algorithm="ahc", index="dunn", true_k=3, hits=17, datasets=20)]
    result = StageResult(stage="ahc", seconds=2, config={}, versions={}, fits=fits, hits=hits)
    RunFolder.of("dag", "run").commit(result)


def stored(measure, *columns):
    query = report.select().filter_by(measure=measure).order_by(*report.primary_key)
    with transaction() as connection:
        return [tuple(row._mapping[name] for name in columns) for row in connection.execute(query)]


def test_the_migrations_build_the_table_that_the_code_expects():
    with transaction() as connection:
        metadata.drop_all(connection)
        connection.exec_driver_sql(f"DROP TABLE {VERSION_TABLE}")
        migrations = Config(attributes={"connection": connection})
        migrations.set_main_option("script_location", "dendroflow.reporting:migrations")
        command.upgrade(migrations, "head")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert context.get_current_revision() == LATEST_REVISION
        assert context.get_current_revision() is not None
        assert compare_metadata(context, metadata) == []


def test_each_figure_is_stored_once_in_its_latest_state():
    note(1, "failed", seconds=1.5, error="out of memory")
    note(2, "running")
    collect("dag", "run")
    note(2, "success", seconds=3)
    commit(["a", "b"])
    collect("dag", "run")
    collect("dag", "run")
    assert stored("task_seconds", "attempt", "state", "value", "error") == [
        (1, "failed", 1.5, "out of memory"),
        (2, "success", 3, None),
    ]
    assert stored("fit_seconds", "dataset", "value", "size") == [("a", 0.25, 300), ("b", 0.25, 300)]
    assert stored("hits", "index_name", "k", "value", "size") == [("dunn", 3, 17, 20)]


def test_a_stage_that_ran_again_replaces_its_figures():
    commit(["a", "b"])
    collect("dag", "run")
    commit(["c"])
    collect("dag", "run")
    assert stored("fit_seconds", "dataset") == [("c",)]


def test_listeners_may_meet_on_an_empty_database():
    note(1, "success", seconds=1)
    commit(["a"])
    code = "from dendroflow.reporting.collect import collect\n"
    code += "print(flush=True); input(); collect('dag', 'run')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    workers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
    assert [worker.wait(60) for worker in workers] == [0, 0, 0]
    assert stored("fit_seconds", "dataset") == [("a",)]


def test_the_report_command_shows_the_latest_runs(capsys):
    assert main(["report"]) == 0
    assert "No runs yet" in capsys.readouterr().out
    note(1, "failed", "=earlier", seconds=1, error="no label")
    note(1, "success", day=2, seconds=12.34)
    commit(["a", "b"])
    collect("dag", "run")
    collect("dag", "=earlier")

    main(["report"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == ["dag", "run"]
    assert ["ahc", "1", "success", "12.3"] in lines
    assert ["ahc", "300", "2", "0.250", "0.500"] in lines
    assert ["ahc", "dunn", "17/20", "17/20"] in lines

    main(["report", "--last", "2"])
    assert "no label" in capsys.readouterr().out
    main(["report", "--run", "=earlier", "--csv"])
    assert capsys.readouterr().out.splitlines()[1].startswith("dag,'=earlier,ahc,task_seconds,1,")
    assert main(["report", "--run", "absent"]) == 2
