import json
import os
import traceback
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import sqlalchemy as sa

from dendroflow.errors import InputError
from dendroflow.preparation import table_input
from dendroflow.preparation.plan import read_plan
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.postgres import query_blocks
from dendroflow.sources.settings import SOURCE_URL, Source
from dendroflow.storage.inputs import read_ids, read_rows
from dendroflow.storage.runs import RunFolder
from tests.support import free_port, wait_for

PASSWORD = "s3cret @/word&%"


@pytest.fixture(scope="module")
def port(postgres):
    """A server with a table `people`, and a user `reader` who must give a password."""
    engine = sa.create_engine(f"{postgres}/postgres", isolation_level="AUTOCOMMIT")
    with engine.connect() as database:
        run = database.connection.driver_connection.execute
        run(f"CREATE USER reader PASSWORD '{PASSWORD}'")
        run(
            "CREATE TABLE people AS SELECT lpad(n::text, 5, '0') AS person_id,"
            " md5(n::text)::uuid AS token, (n % 97 / 7.0)::numeric(8, 2) AS spend,"
            " n % 2 = 0 AS is_new, now() AS seen FROM generate_series(1, 300) AS n;"
            " CREATE SEQUENCE tickets; GRANT ALL ON people, tickets TO reader"
        )
        run(
            "CREATE EXTENSION citext; CREATE FUNCTION fill_disk(n int, last int) RETURNS int AS $$"
            " BEGIN IF n = last THEN RAISE disk_full USING MESSAGE ="
            " 'could not write to file: No space left on device'; END IF; RETURN n; END"
            " $$ LANGUAGE plpgsql"
        )
        rules = Path(run("SHOW hba_file").fetchone()[0])
        rules.write_text("host all reader 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        loaded = run("SELECT pg_conf_load_time(), pg_reload_conf()").fetchone()[0]
        wait_for(lambda: run("SELECT pg_conf_load_time()").fetchone()[0] > loaded, 10, "the reload")
    engine.dispose()
    return engine.url.port


@pytest.fixture
def connected(port, monkeypatch, tmp_path):
    """The environment that the operator gives its job."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from dendroflow.orchestration.source_connection import source_connection

    login = {"login": "reader", "password": PASSWORD, "schema": "postgres"}
    server = {"conn_type": "postgres", "host": "127.0.0.1", "port": port}
    extra = {"extra": {"sslmode": "disable", "cursor": "dictcursor"}}
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps(login | server | extra))
    with source_connection(Source(query="-", connection="shop")):
        yield
    assert SOURCE_URL not in os.environ


def test_a_query_is_prepared_and_its_password_is_stored_nowhere(connected, tmp_path):
    folder = RunFolder(tmp_path / "run")
    config = TableInput.parse({"source": {"query": "SELECT * FROM people ORDER BY 1; "}})
    (dataset,) = table_input.run(config, folder).datasets
    assert read_ids(folder, dataset).to_pylist() == [f"{n:05d}" for n in range(1, 301)]
    assert read_plan(folder).used == ["is_new", "spend"]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"s3cret" in path.read_bytes() for path in files)
    tokens = pa.concat_tables(query_blocks("SELECT token FROM people WHERE person_id = '00001'"))
    assert tokens.to_pylist() == [{"token": "c4ca4238-a0b9-2382-0dcc-509a6f75849b"}]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT nothing FROM people", '"nothing" does not exist'),
        ("DELETE FROM people RETURNING *", "syntax error"),
        ("SELECT nextval('tickets')", "read-only"),
        ("SELECT 1 / (spend * 0) FROM people", "division by zero"),
    ],
)
def test_a_bad_query_is_refused_and_changes_nothing(connected, query, message):
    with pytest.raises(InputError, match=message):
        list(query_blocks(query))
    assert sum(map(len, query_blocks("SELECT * FROM people"))) == 300


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://reader:wrong-s3cret@127.0.0.1:{port}/postgres",
        "postgresql://reader:s3cret%zz@127.0.0.1:{port}/postgres",
        "postgresql://reader:s3cret@127.0.0.1:{closed}/postgres",
    ],
)
def test_a_failed_connection_may_be_retried_and_hides_the_password(port, monkeypatch, url):
    monkeypatch.setenv(SOURCE_URL, url.format(port=port, closed=free_port()))
    with pytest.raises(ConnectionError) as failure:
        list(query_blocks("SELECT 1"))
    assert "s3cret" not in "".join(traceback.format_exception(failure.value))


def test_a_query_without_a_database_says_how_to_give_one():
    with pytest.raises(InputError, match=SOURCE_URL):
        list(query_blocks("SELECT 1"))


def ingested(tmp_path, columns):
    folder = RunFolder(tmp_path / "run")
    query = f"SELECT {columns} FROM generate_series(1, 60) AS n"
    plan, _ = table_input.ingest(TableInput.parse({"source": {"query": query}}), folder)
    return plan, pa.concat_tables(read_rows(folder))


def test_numeric_is_a_number_whatever_the_text_beside_it(connected, tmp_path):
    plan, rows = ingested(
        tmp_path,
        "(n + 1e22)::numeric AS id, n::numeric AS line, (13.324 + n % 3)::numeric(8, 3) AS kg,"
        " CASE WHEN n = 1 THEN 1.027 WHEN n = 2 THEN 'NaN' ELSE 950 END AS free,"
        " n % 7 || ',5' AS written, 2.5::money AS paid",
    )
    assert rows.slice(0, 1).to_pylist()[0] == {
        "id": 10**22 + 1,
        "line": 1,
        "kg": Decimal("14.324"),
        "free": 1.027,
        "written": "1,5",
        "paid": Decimal("2.50"),
    }
    assert rows["free"].null_count == 1
    assert {each.name: each.fill for each in plan.features} == {
        "free": 950,
        "kg": 14.324,
        "written": 3.5,
    }


def test_types_that_the_driver_lacks_are_converted(connected, tmp_path):
    plan, rows = ingested(
        tmp_path,
        "n % 7 * interval '1 day 1 minute' AS waited, ARRAY[n / 2.0] AS amounts,"
        " ARRAY[md5('')::uuid] AS tokens, ARRAY['{}'::jsonb] AS notes, int4range(1, 3) AS span,"
        " (CASE WHEN n % 2 = 0 THEN 'Gold' ELSE 'basic' END)::citext AS plan",
    )
    assert plan.used == ["plan", "waited"]
    assert [rows[name][0].as_py() for name in ("waited", "plan")] == [86_460, "basic"]


@pytest.mark.parametrize("rows", [1, 300])
def test_a_server_out_of_room_may_be_retried(connected, rows):
    with pytest.raises(ConnectionError, match="No space left"):
        list(query_blocks(f"SELECT fill_disk(n, {rows}) FROM generate_series(1, 300) AS n"))
