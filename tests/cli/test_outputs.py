"""A command replaces its own earlier output, and no one else's file."""

import json

import pytest

from dendroflow.cli import compare, dag_run, main
from dendroflow.errors import InputError
from dendroflow.home import shipped
from dendroflow.publishing.outputs import check_out, replace_files
from dendroflow.sources.files import find_files
from dendroflow.sources.settings import Source
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import RunFolder
from tests.support import ROOT

PART = "labels/t/ahc/part-00000000.parquet"
STUDY_OF_0_2 = (
    "<title>Study · Dendroflow</title>\n<style>\n  :root { color-scheme: light; --ink: #1f2937;"
)


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},{n % 7}\n" for n in range(50)))
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def no_airflow(monkeypatch):
    """Starting a run is as far as these tests go."""

    def start(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(dag_run, "EmbeddedRun", start)


def written(tmp_path, **files):
    folder = Folder(tmp_path / "result")
    for name, text in files.items():
        folder.write_text(name.replace("_", "."), text)
    return folder, [name.replace("_", ".") for name in files]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cluster t.csv", "report.html"),
        ("cluster t.csv", "model.json"),
        ("study", "report.html"),
        ("study", "hits.csv"),
        ("compare", "comparison.csv"),
        ("compare --labels", PART),
        ("graph --table t.csv", "labels.parquet"),
        ("topics t.csv", "documents.parquet"),
        ("stream .", "report.html"),
        ("example", "customers-2025-01-02.csv"),
    ],
)
def test_someone_elses_file_is_refused_before_any_work(out, no_airflow, capsys, command, name):
    Folder(out).write_text(name, "mine")
    assert main([*command.split(), "--out", "out"]) == 2
    assert str(out) in capsys.readouterr().err
    assert [file.read_text() for file in out.rglob("*") if file.is_file()] == ["mine"]


def test_own_output_is_replaced_until_someone_edits_it(out, tmp_path):
    replace_files(*written(tmp_path, report_html="1", labels_csv="1", rejects_parquet="1"), out)
    (out / "rejects.parquet").write_text("mine now")
    replace_files(*written(tmp_path, report_html="2"), out)
    assert Folder(out).names() == ["rejects.parquet", "report.html"]
    (out / "report.html").write_text("2, with my notes")
    with pytest.raises(InputError, match="has changed since"):
        replace_files(*written(tmp_path, report_html="3"), out)
    assert (out / "report.html").read_text() == "2, with my notes"


def test_what_0_2_wrote_is_known_as_our_own(out, tmp_path, no_airflow):
    (out / "report.html").write_text(STUDY_OF_0_2)
    (out / "hits.csv").write_text("algorithm,index,true_k,hits,datasets\nahc,dunn,3,1,1\n")
    for folder in (Folder(out), RunFolder.of("power_iteration", "run")):
        folder.write_text("labels.parquet", "nodes")
    assert main(["study"]) == main(["graph", "--table", "t.csv"]) == 130

    (out / "labels.parquet").write_text("rows")
    (out / ".dendroflow-files").write_text(json.dumps(["labels.parquet"]))
    replace_files(*written(tmp_path, labels_parquet="new"), out)
    assert (out / "labels.parquet").read_text() == "new"


def test_output_takes_the_place_of_no_input(out, tmp_path, no_airflow):
    (out / "more.csv").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="would be taken for the input"):
        check_out(out, Source(path=str(out)))
    replace_files(*written(tmp_path, labels_parquet="ours"), out)
    assert main(["graph", "--table", "out/labels.parquet"]) == 2


def test_a_comparisons_labels_replace_only_their_own_parts(out):
    run = RunFolder.of("dag", "run")
    for name in (PART, PART.replace("0.", "1.")):
        run.write_text(name, "first")
    compare._copy_labels(run, out)
    run.remove(PART.replace("0.", "1."))
    (mine := out / "labels/t/ahc/part-mine.parquet").touch()
    compare._copy_labels(run, out)
    assert sorted(out.rglob("*.parquet")) == [out / PART, mine]


def test_the_example_may_be_written_again_and_stays_readable_as_input(out):
    for nights in "12":
        assert main(["example", "--out", "out", "--nights", nights]) == 0
    assert len(list(out.iterdir())) == 2


def test_install_replaces_only_its_own_unedited_files(out, capsys):
    study = out / "dags/dendroflow_dags/index_study.py"
    current = shipped("dags/index_study.py").read_text()
    study.parent.mkdir(parents=True)
    study.write_text((ROOT / "tests/cli/stored/index_study.py.txt").read_text())  # 0.2.0's
    (theirs := study.with_name("theirs.py")).touch()
    assert main(["install", "out"]) == main(["install", "out"]) == 0
    assert study.read_text() == current
    assert theirs.exists()

    study.write_text("# my schedule")
    assert main(["install", "out"]) == 2
    assert "index_study.py has changed" in capsys.readouterr().err
    assert study.read_text() == "# my schedule"


def test_output_inside_the_inputs_folder_is_not_read_again(out, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "t.csv").rename(tmp_path / "in/t.csv")
    source, inner = Source(path=str(tmp_path / "in")), tmp_path / "in/out"
    for _ in range(2):
        check_out(inner, source)
        replace_files(*written(tmp_path, labels_csv="id,cluster"), inner)
        assert [file.name for file in find_files(source.path)] == ["t.csv"]
