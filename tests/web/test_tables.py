"""The list of tables, a table's page and its actions, on results that real nights published."""

import csv
import io
import re
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.page import Everyone, store
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.gates.checks import GateFailed
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import current
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.uploads import open_to_forms
from dendroflow.web.app import create_app
from dendroflow.web.csv_stream import csv_chunks
from tests.pipelines.table.support import day, groups, labels, names
from tests.support import ROOT
from tests.web.support import HOSTILE, Person, text

DAG = "table_shops"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A home with four nights of shops, the last of them stale, and an unnamed table."""
    home = tmp_path_factory.mktemp("published") / "home"
    for folder in ("data", "configs"):
        (home / folder).mkdir(parents=True)
    (file := home / "configs/shops.yaml").write_text("source: shops-{date}.csv\nk: 2..5")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DENDROFLOW_HOME", str(home))
        for night in range(4):
            table = groups(a=60 + min(night, 2), b=45, c=30)
            table.loc[len(table)] = [None, None, None, "empty"]
            table.to_csv(home / f"data/shops-{day(night)}.csv", index=False)
            run_night(plan_night(TableConfig.of_file(file), "shops", day(night), Switches()))
        groups(d=40, e=40).to_csv(home / "data/secret.csv", index=False)
        form = TableForm(path="secret.csv", k="2..4", preparation={"ignore": ["z"]})
        run_night(plan_night(form.as_absolute_config(), None, day(0), form))
    return home, shutil.copytree(home, home.with_name("original"))


@pytest.fixture
def home(published, monkeypatch):
    home, original = published
    shutil.rmtree(home)
    monkeypatch.setenv("DENDROFLOW_HOME", str(shutil.copytree(original, home)))
    return home


@pytest.fixture
def ann(home):
    return Person()


@pytest.fixture
def secret(home):
    return next((home / "results").glob("secret.*")).name


def stop(person, dag, conf, error=None):
    error = error or str(GateFailed("rescaled", "'x' is 100 times as large"))
    person.add_run(dag, "stopped", "failed", conf)
    task = {"task_id": "prepare", "measure": "task_seconds", "value": 1, "attempt": 1}
    store(dag, "stopped", datetime.now(UTC), [task | {"state": "failed", "error": error}])


def test_the_list_names_each_table_with_its_source_and_trouble(ann):
    stop(ann, DAG, {"date": str(day(4))})
    ann.post("/withdraw", name="shops", number=2)
    nightly, one_off = text(ann.get("/"), "tables").split("One-off tables")
    assert "shops The gate rescaled failed" in nightly
    assert "unchanged since 2025-01-03 2 results to rebuild shops-{date}.csv 3 clusters" in nightly
    assert "secret secret.csv 2 clusters on 2025-01-01" in one_off


def test_a_rename_is_published_announced_and_recorded_and_stays_text(ann):
    assert ann.post("/rename", {"text": HOSTILE}, name="shops", cluster=1).status_code == 303
    assert names(current("shops"))[1] == HOSTILE
    assert [event["folder"] for event in ann.events] == [current("shops").uri()]
    page = ann.get("/table", name="shops")
    assert page.text.count("<script") == 1
    assert current("shops").manifest.summaries[1] in text(page, "clusters")
    assert f"ann Named cluster 1 “{HOSTILE}”" in text(page, "actions")
    assert text(page, "history").count("2025-01-04 current") == 1
    refused = ann.post("/rename", {"text": "x"}, name="shops", cluster=99)
    assert (refused.status_code, len(ann.log)) == (400, 1)
    assert "has no cluster 99" in text(refused, "trouble")


def test_downloads_hold_the_results_rows(ann):
    ann.post("/rename", {"text": "=Café"}, name="shops", cluster=0)
    got = ann.get("/download", name="shops", file="labels.csv")
    assert got.content.startswith(b"\xef\xbb\xbfid,cluster,name,")
    rows = list(csv.DictReader(io.StringIO(got.content.decode("utf-8-sig"))))
    assert {row["id"]: int(row["cluster"]) for row in rows} == labels(current("shops")).to_dict()
    assert {row["name"] for row in rows} == {"'=Café", ""}
    stored = ann.get("/download", name="shops", file="labels.parquet", number=1).content
    assert pq.read_table(io.BytesIO(stored)).num_rows == 135
    assert '\n"empty",138,' in ann.get("/download", name="shops", file="rejects.csv").text
    rules = ann.get("/download", name="shops", file="rules.sql").text
    assert rules == current("shops").read_text("rules.sql")
    assert ann.get("/download", name="shops", file="model.npz").status_code == 404
    current("shops").write_text("labels.parquet", "cut short")
    damaged = ann.get("/download", name="shops", file="labels.csv")
    assert (damaged.status_code, "is damaged" in damaged.text) == (400, True)


@pytest.mark.parametrize("rows", [0, 300_000])
def test_a_download_holds_one_batch_at_a_time(tmp_path, rows):
    ids = pa.array([f"-customer{row:020d}" for row in range(rows)], pa.string())
    pq.write_table(pa.table({"id": ids}), tmp_path / "t.parquet")
    before, most, lines = pa.total_allocated_bytes(), 0, 0
    for chunk in csv_chunks(Folder(tmp_path), ["t.parquet"], None):
        most, lines = max(most, pa.total_allocated_bytes() - before), lines + chunk.count(b"\n")
    assert lines == rows + 1
    assert most < 5e6, "the IDs alone take 10 MB"
    assert not rows or chunk.startswith(b"\"'-customer")


def test_a_row_is_looked_up(ann):
    def shown(row):
        return text(ann.get("/table", name="shops", row=row), "row")

    assert f"b007 is in Cluster {labels(current('shops'))['b007']}" in shown(" b007")
    assert "has no cluster, because" in shown("empty")
    assert "no row" in shown("absent")


def test_withdrawing_twice_takes_one_result_and_rebuilding_queues_each_date_once(ann):
    assert ann.post("/withdraw", name="shops", number=2).status_code == 303
    assert ann.post("/withdraw", name="shops", number=2).status_code == 400
    assert [event["withdrawn"] for event in ann.events] == ["2025-01-02"]
    assert "it was withdrawn" in ann.get("/result", name="shops", number=2).text
    for _ in range(2):
        ann.post("/rebuild", name="shops")
    assert [(run.dag, run.conf) for run in ann.known] == [
        (DAG, {"date": str(day(night))}) for night in (2, 3)
    ]
    assert "The run for 2025-01-03 , with 1 more" in text(ann.get("/table", name="shops"))


def test_old_dates_are_not_rebuilt_from_a_file_that_has_since_been_replaced(ann, home):
    (file := home / "configs/same.yaml").write_text("source: secret.csv\nk: 2")
    for night in range(4):
        run_night(plan_night(TableConfig.of_file(file), "same", day(night), Switches()))
    ann.post("/withdraw", name="same", number=2)
    assert ann.post("/rerun", name="same", day=day(2)).status_code == 404
    ann.post("/rebuild", name="same")
    assert [run.conf for run in ann.known] == [{"date": str(day(3)), "afresh": True}]


def test_another_k_of_an_unnamed_table_keeps_its_settings_and_history(ann, secret):
    assert "not a number" in text(ann.post("/choose", {"k": "five"}, name=secret), "trouble")
    for _ in range(2):
        ann.post("/choose", {"k": "3"}, name=secret)
    (run,) = ann.known
    form = TableForm.parse(run.conf)
    night = plan_night(form.as_absolute_config(), form.name, form.date, form)
    assert (night.name, night.k, night.day) == (secret, "3", day(0))
    assert night.preparation.ignore == ["z"]
    assert "queued" in text(ann.get("/table", name=secret), "trouble")


def test_a_table_from_outside_the_data_folders_is_not_run_again(ann, secret, monkeypatch, tmp_path):
    monkeypatch.setenv("DENDROFLOW_DATA", str(tmp_path))
    assert "cannot be run again from here" in text(ann.get("/table", name=secret), "levels")
    assert (ann.post("/choose", {"level": "1"}, name=secret).status_code, ann.known) == (400, [])


@pytest.mark.parametrize("dag", [DAG, "cluster_table"])
def test_a_stopped_night_is_accepted_with_its_own_date_and_settings(ann, secret, dag):
    table, conf = ("shops", {}) if dag == DAG else (secret, {"path": "secret.csv"})
    stop(ann, dag, conf := conf | {"date": str(day(4))})
    assert "Accept 2025-01-05" in text(ann.get("/table", name=table), "trouble")
    ann.post("/accept", dag=dag, run="stopped")
    assert (ann.known[-1].conf, ann.log) == (
        conf | {"accept": True},
        [(table, "Accepted 2025-01-05")],
    )
    assert "Accept " not in text(ann.get("/table", name=table), "trouble")


def test_a_gate_that_cannot_be_passed_is_not_offered(ann):
    stop(ann, DAG, {}, str(GateFailed("duplicate_ids", "id repeats", can_accept=False)))
    assert "Accept" not in text(ann.get("/run", dag=DAG, run="stopped"))
    assert ann.post("/accept", dag=DAG, run="stopped").status_code == 409


def test_a_runs_report_is_the_published_one_whatever_became_of_the_run(ann):
    made = current("shops").manifest
    RunFolder.of(made.dag_id, made.run_id).start_over()
    ann.add_run(made.dag_id, made.run_id, "failed")
    ann.post("/rename", {"text": "Regulars"}, name="shops", cluster=0)
    report = text(ann.get("/report", dag=made.dag_id, run=made.run_id))
    assert "Regulars (0)" in report
    assert "← Dendroflow Table shops" in report
    assert "no report" not in text(ann.get("/run", dag=made.dag_id, run=made.run_id, follow=1))


def test_results_of_the_last_release_open(dendroflow_home):
    shutil.copytree(ROOT / "tests/pipelines/table/stored/1/histories", dendroflow_home / "results")
    ann = Person()
    assert re.search(r"shop \S+ \d clusters", text(ann.get("/"), "tables"))
    row = current("t").labels()["id"][0].as_py()
    assert f"{row} is in" in text(ann.get("/table", name="t", row=row), "row")
    assert ann.get("/download", name="t", file="labels.csv").text.count("\n") == 116


def every_request(person, table, dag, **more):
    query = {"name": table, "dag": dag, "run": "stopped", "file": "labels.csv", "number": 1}
    query |= {"cluster": 0, "day": day(0), "row": "a001"}
    form = {"text": "Mine", "k": "2", "file": "secret.csv"}
    for path, methods in create_app(Everyone).openapi()["paths"].items():
        if "get" in methods and not more:
            yield "get", path, person.get(path, **query)
        if "post" in methods:
            yield "post", path, person.post(path, form, **more, **query)


def test_a_reader_of_one_dag_sees_its_table_alone_and_can_do_nothing(home, secret):
    reader, before = Person(reads={DAG}, triggers=()), current("shops").uri()
    stop(reader, DAG, {})
    stop(reader, "cluster_table", {"path": "secret.csv"})
    reader.add_run("cluster_table", "waiting", "queued", {"path": "secret.csv"})
    assert "secret" not in reader.get("/").text
    for method, path, answer in every_request(reader, "shops", DAG):
        assert answer.status_code == (403 if method == "post" or path == "/new" else 200), path
        assert 'method="post"' not in answer.text
    for _, path, answer in every_request(reader, secret, "cluster_table"):
        assert answer.status_code in (403, 404) or path in ("/", "/figures.csv"), path
        assert "secret" not in answer.text
    assert (len(reader.known), reader.log, current("shops").uri()) == (3, [], before)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Sec-Fetch-Site": "cross-site", "Origin": "http://testserver"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://testserver:81"},
        {"Origin": "null"},
    ],
)
def test_no_other_site_can_act(ann, headers):
    stop(ann, DAG, {})
    answers = [each.status_code for *_, each in every_request(ann, "shops", DAG, headers=headers)]
    assert (answers, ann.log) == ([403] * 7, [])


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://testserver"}, {"Authorization": "Bearer t"}]
)
def test_plain_http_and_programs_can_act(ann, headers):
    assert ann.post("/choose", {"level": "1"}, headers=headers, name="shops").status_code == 303


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"file": ""}, "Choose a file"),
        ({"k": "five"}, "k: 'five' is not a number"),
        ({"path": "absent.csv"}, "There is no file"),
        ({"path": "../reporting.db"}, "outside the data folders"),
        ({"name": "shops"}, "is a nightly table"),
        ({"name": "my table"}, "plain letters"),
        ({"names": "Regulars"}, "names: write a `key: value` on each line"),
        ({"query": "SELECT 1"}, "a query needs one"),
        ({"aggregate": "SELECT 1"}, "aggregate: Extra inputs"),
        ({"destination": "x.duckdb"}, "destination: Extra inputs"),
    ],
)
def test_a_bad_form_is_refused_before_a_run_and_keeps_what_was_typed(ann, form, cause):
    answer = ann.post("/new", {"file": "secret.csv", "id": "typed"} | form)
    assert (answer.status_code, ann.known) == (400, [])
    assert cause in text(answer)
    assert 'value="typed"' in answer.text


def test_a_picked_file_starts_a_run_that_is_listed_at_once(ann, secret):
    assert '<option value="secret.csv">' in ann.get("/new").text
    answer = ann.post("/new", {"file": "secret.csv", "names": "0: No\n1: 007", "afresh": "true"})
    names = {"0": "No", "1": "007"}
    assert ann.known[0].conf == {"path": "secret.csv", "names": names, "afresh": True}
    assert ann.log == [(secret, "Started a run on secret.csv")]
    assert "Waiting for its turn" in text(ann.client.get(f"/{answer.headers['location']}"))
    assert "cluster_table secret.csv run0 queued" in text(ann.get("/"), "runs")


def test_an_upload_is_stored_apart_and_up_to_the_stated_size(ann, home, monkeypatch):
    monkeypatch.setenv("DENDROFLOW_UPLOAD_MB", "1")
    assert "up to 1 MB" in text(ann.get("/new"))
    for name, size, cause in [
        ("t.csv", 1_000_001, "up to 1 MB"),
        ("t.csv", 3_000_000, "up to 1 MB"),
        ("t.csv", 0, "is empty"),
        ("t.exe", 9, "not a kind of table"),
    ]:
        assert cause in text(ann.post("/new", files={"upload": (name, b"1" * size)}))
    assert not (home / "uploads").exists()
    for content in (b"first", b"second"):
        ann.post("/new", files={"upload": ("../../_my {date} [1].csv", content)})
    paths = [open_to_forms(run.conf["path"]) for run in ann.known]
    stored = {str(file): file.read_bytes() for file in home.glob("uploads/*/my-date-1-.csv")}
    assert stored == dict(zip(paths, (b"first", b"second"), strict=True))
