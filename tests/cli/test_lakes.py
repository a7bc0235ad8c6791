"""A Delta table's nights through the command."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dendroflow.cli import main
from dendroflow.pipelines.table.form import TableForm
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import ingest
from dendroflow.storage.inputs import read_rows
from tests.pipelines.table.support import day, groups
from tests.web.support import Person, text

pytestmark = pytest.mark.usefixtures("blank_reports", "one_level")


def test_a_result_has_its_version_and_an_unchanged_one_is_the_same_input(tmp_path, capsys):
    def cluster(number, *more):
        arguments = [tmp_path / "t", "--name", "t", "--k", 3, "--date", day(number), *more]
        arguments += ["--id", "id", "--ignore", "z"]
        arguments += ["--filter", "day = '{date}'", "--out", tmp_path / "out"]
        assert main(["cluster", *map(str, arguments)]) == 0
        return json.loads((tmp_path / "out/result.json").read_text())

    for number in 0, 1:
        rows = groups(number).assign(day=day(number))
        write_deltalake(tmp_path / "t", rows, mode="append", partition_by="day")
    first = cluster(0, "--destination", f"delta:{tmp_path}/labels")
    assert (first["rows"], first["source_version"]["version"]) == (270, 1)
    assert TableForm.values_of(first["config"])["filter"] == f"day = '{day(0)}'"
    assert DeltaTable(tmp_path / "labels").count() == 270
    assert cluster(0) == first
    DeltaTable(tmp_path / "t").delete(f"id = '{rows['id'][0]}'")
    assert cluster(0, "--source-version", 1)["fingerprint"] == first["fingerprint"]
    second = cluster(1)
    assert (second["rows"], second["source_version"]["version"]) == (269, 2)
    capsys.readouterr()
    assert main(["export", "t", "0"]) == 0
    assert capsys.readouterr().out.startswith("x,y,id,day,cluster,")


def test_a_retry_reads_the_same_rows_unless_they_were_refused(tmp_path, folder):
    given = {"source": f"{tmp_path}/t", "id": "ID", "preparation": {"use": ["x"], "ignore": ["z"]}}
    config = TableInput.parse(given)
    write_deltalake(tmp_path / "t", groups())
    assert ingest(config, folder)[1].rows == 270
    rows = pa.concat_tables(read_rows(folder))
    assert [rows[name].null_count for name in ("id", "x", "y", "z")] == [0, 0, 270, 270]
    write_deltalake(tmp_path / "t", groups()[:100], mode="overwrite")
    assert ingest(config, folder)[1].rows == 270
    folder.refuse("prepare", "A gate failed")
    assert ingest(config, folder)[1].rows == 100


def test_the_form_offers_a_table_and_checks_its_filter(tmp_path, monkeypatch):
    monkeypatch.setenv("DENDROFLOW_DATA", f"{tmp_path}/data,iceberg://shop")
    write_deltalake(tmp_path / "data/t", groups())
    ann = Person()
    page = ann.get("/new").text
    assert '<option value="t">t</option>' in page and ".parquet" not in page
    assert "filter: expected" in text(ann.post("/new", {"file": "t", "filter": "x > f(1)"}))
    ann.post("/new", {"file": "t", "filter": "x > 0"})
    assert [run.conf for run in ann.known] == [{"path": "t", "filter": "x > 0"}]
