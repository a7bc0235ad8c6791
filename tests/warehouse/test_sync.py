import json
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import duckdb
import psycopg
import pyarrow as pa
import pytest
from psycopg.conninfo import conninfo_to_dict

from dendroflow.errors import InputError
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.warehouse.settings import DESTINATION_URL, Destination
from dendroflow.warehouse.sync import _open, sync
from dendroflow.warehouse.tables import LabelTables
from tests.pipelines.table.support import day, groups, labels
from tests.support import free_port

# Stops with a night's old rows deleted and half of its new ones written.
HALF_A_LOAD = """
import sys
from dendroflow.warehouse.duckdb_file import DuckDBFile
from dendroflow.warehouse.postgres import Postgres
from dendroflow.warehouse.sync import sync

for kind in DuckDBFile, Postgres:
    def append(self, table, rows, whole=kind.append):
        whole(self, table, rows[: len(rows) // 2])
        print("midway", flush=True)
        sys.stdin.read()
    kind.append = append
sync("t", sys.argv[1])
"""


@pytest.fixture
def url(postgres):
    server, name = postgres.replace("+psycopg", ""), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture(params=["duckdb", "postgresql"])
def place(request, tmp_path):
    is_file = request.param == "duckdb"
    return str(tmp_path / "new" / "crm.duckdb") if is_file else request.getfixturevalue("url")


def query(place, statement):
    with psycopg.connect(place) if "://" in place else duckdb.connect(place) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def current(place):
    return sorted(query(place, "SELECT id, cluster, date FROM t_current"))


def as_published(result):
    return sorted((*row, result.manifest.day) for row in labels(result).items())


def days(place):
    return dict(query(place, "SELECT date, count(*) FROM t_labels GROUP BY 1"))


def test_it_follows_the_history_through_reruns_renames_and_withdrawals(night, place, monkeypatch):
    monkeypatch.setattr("dendroflow.warehouse.sync._LOADED_ROWS", 100)
    first = night(groups(), 0)
    assert sync("t", place) == ("t_current", [day(0)], [])
    assert sync("t", place).loaded == []
    assert current(place) == as_published(first)
    for name, column in first.labels().drop("id").to_pydict().items():
        loaded = query(place, f"SELECT {name} FROM t_labels ORDER BY id")
        assert [each for (each,) in loaded] == pytest.approx(column)
    named = query(place, "SELECT cluster FROM t_names")
    assert {each for (each,) in named} == set(first.manifest.every_cluster)

    second, _ = night(groups(1), 1), night(groups(2), 2)
    assert sync("t", place).loaded == [day(1), day(2)]
    rerun = night(groups(2)[:-5], 2)
    assert sync("t", place).loaded == [day(2)]
    assert days(place) == {day(0): 270, day(1): 270, day(2): 265}
    assert current(place) == as_published(rerun)

    rename("t", 0, name := "O'Neil's \"best\",\n\\.")
    assert sync("t", place).loaded == []
    assert query(place, "SELECT DISTINCT name FROM t_current WHERE cluster = 0") == [(name,)]
    history = "SELECT date, name FROM t_labels LEFT JOIN t_names USING (cluster) WHERE id = 'a007'"
    assert sorted(query(place, history)) == [(day(each), name) for each in range(3)]

    withdraw("t", day(2))
    assert sync("t", place).removed == [day(2)]
    assert current(place) == as_published(second)
    withdraw("t", day(1)), withdraw("t", day(0))
    sync("t", place)
    assert (current(place), days(place)) == ([], {})


def test_a_killed_load_leaves_the_old_night_and_the_next_one_finishes(night, place):
    old = night(groups(), 0)
    sync("t", place)
    night(groups(1), 0)
    new = night(groups(2), 1)
    command = [sys.executable, "-c", HALF_A_LOAD, place]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
        assert load.stdout.readline() == b"midway\n"
        if "://" in place:
            assert current(place) == as_published(old)
        load.kill()
        assert load.wait() == -signal.SIGKILL
    assert (current(place), days(place)) == (as_published(old), {day(0): 270})
    sync("t", place)
    assert (current(place), days(place)) == (as_published(new), {day(0): 270, day(1): 270})


def test_a_users_table_is_never_touched_and_ours_live_side_by_side(night, place, tmp_path):
    (tmp_path / "new").mkdir()
    night(groups(), 0), night(groups()[:200], 0, name="T")
    query(place, "CREATE TABLE t_Names AS SELECT 7 AS mine")
    with pytest.raises(InputError, match="already has a t_names"):
        sync("t", place)
    assert query(place, "SELECT * FROM t_names") == [(7,)]
    assert not query(place, "SELECT 1 FROM information_schema.tables WHERE table_name = 't_labels'")

    settings = Destination.parse(place).model_dump() | {"schema": 'crm"; --'}
    sync("t", Destination.parse(settings))
    with pytest.raises(InputError, match="did not make for T"):
        sync("T", Destination.parse(settings))
    sync("T", Destination.parse(settings | {"prefix": "other"}))
    for view, rows in ("t_current", 270), ("other_current", 200):
        assert query(place, f'SELECT count(*) FROM "crm""; --".{view}') == [(rows,)]


def test_pruned_nights_stay_damaged_ones_are_skipped_and_dropped_tables_return(night, place):
    night(groups(), 0)
    sync("t", place)
    night(groups(1), 1)
    night(groups(2), 2, keep_results=2), night(groups(3), 3, keep_results=3)
    assert sync("t", place).loaded == [day(1), day(2), day(3)]
    assert len(days(place)) == 4
    night(groups(4), 4).write_text("labels.parquet", "cut short")
    with pytest.raises(InputError, match="damaged"):
        sync("t", place)
    last = night(groups(5), 5, accept=True)
    query(place, "DROP TABLE t_labels CASCADE")
    assert sync("t", place).loaded == [day(1), day(2), day(3), day(5)]
    assert current(place) == as_published(last)


def test_integer_ids_stay_integers_until_text_arrives(place):
    def load(number, ids):
        with _open(Destination.parse(place)) as database:
            rows = {"id": ids, "cluster": [1] * len(ids), "level_2": [4] * len(ids)}
            LabelTables(database, "t", "t").replace(day(number), [pa.table(rows)])
        return [each for (each,) in query(place, "SELECT id FROM t_labels WHERE level_2 = 4")]

    assert load(0, [2**62]) == [2**62]
    odd = ["007", "", "\\.", 'a,"b"\n', "NULL", "é"]
    assert sorted(load(1, odd)) == sorted([str(2**62), *odd])
    assert "5" in load(2, [5])


def test_writers_at_once_add_no_duplicates(night, url):
    night(groups(), 0)
    with ThreadPoolExecutor(4) as threads:
        loaded = [each.loaded for each in threads.map(sync, ["t"] * 4, [url] * 4)]
    assert sorted(loaded) == [[], [], [], [day(0)]] and days(url) == {day(0): 270}


def test_a_database_that_is_down_may_be_retried_and_no_error_has_the_password(night, url):
    night(groups(), 0)
    with pytest.raises(ConnectionError) as down:
        sync("t", f"postgresql://me:s3cret@127.0.0.1:{free_port()}/dw")
    with pytest.raises(InputError) as garbled:
        sync("t", url.replace("test@", "test:s3cret%zz@"))
    assert "s3cret" not in f"{down.value} {garbled.value}"
    with pytest.raises(InputError, match="read-only"):
        sync("t", f"{url}?options=-c%20default_transaction_read_only%3Don")


def test_a_command_takes_a_connections_url_from_the_environment(night, url, monkeypatch):
    night(groups(), 0)
    with pytest.raises(InputError, match=DESTINATION_URL):
        sync("t", "warehouse")
    monkeypatch.setenv(DESTINATION_URL, url)
    assert sync("t", "warehouse").loaded == [day(0)]


def test_a_duckdb_file_that_is_open_elsewhere_may_be_retried(night, dendroflow_home, monkeypatch):
    night(groups(), 0)
    monkeypatch.setattr("dendroflow.warehouse.duckdb_file.LOCK_SECONDS", 0.3)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, dendroflow_home / "warehouse.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        with pytest.raises(ConnectionError, match="another program has it open"):
            sync("t")
        reader.communicate(b"\n")
    assert sync("t").loaded == [day(0)]


def test_a_task_takes_it_from_airflow(night, url, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from airflow.sdk.exceptions import AirflowFailException

    from dendroflow.orchestration.destination_connection import with_url

    night(groups(), 0)
    parts = conninfo_to_dict(url)
    server = {"host": parts["host"], "port": int(parts["port"]), "schema": parts["dbname"]}
    login = {"conn_type": "postgres", "login": "test", "password": "s3cret&@ /"}
    monkeypatch.setenv("AIRFLOW_CONN_DW", json.dumps(server | login))
    destination = with_url(Destination.parse("dw"))
    assert sync("t", destination).loaded == [day(0)]
    assert "s3cret" not in destination.model_dump_json()
    monkeypatch.setenv("AIRFLOW_CONN_DW", json.dumps({"conn_type": "mysql"}))
    with pytest.raises(AirflowFailException, match=r"destination\.connection: dw is of type mysql"):
        with_url(Destination.parse("dw"))
