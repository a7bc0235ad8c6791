import bz2
import errno
import gzip
import json
import os
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.labelled import read_labelled
from dendroflow.pipelines.graph.edges import read_edges
from dendroflow.sources.documents import read_documents
from dendroflow.sources.files import find_files, find_tables
from dendroflow.sources.tables import read_blocks


def put(path, content=None):
    """By default, a table whose one row is its own name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = f"name,x\n{path.name.split('.')[0]},1\n" if content is None else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table(place):
    return pa.concat_tables(read_blocks(find_files(str(place))))


def names(place):
    return sorted(table(place)["name"].to_pylist())


def zipped(path, **members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def locked(tmp_path, monkeypatch):
    """A subfolder that cannot be listed, even by root."""
    put(tmp_path / "in/a.txt")
    folder, scandir = put(tmp_path / "in/locked/b.txt").parent, os.scandir

    def refusing(path):
        if path == str(folder):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    return folder


@pytest.mark.parametrize("place", ["in", "in/*", "in/**/*.txt", "*/*/*.txt"])
def test_an_unreadable_subfolder_is_named(tmp_path, locked, place):
    with pytest.raises(InputError, match="locked cannot be read: Permission denied"):
        find_files(f"{tmp_path}/{place}")


def test_an_unreadable_folder_of_documents_is_named(locked):
    with pytest.raises(InputError, match="locked cannot be read"):
        read_documents(locked.parent)


@pytest.mark.parametrize("place", ["in", "in/**", "in/**/*.txt", "in/*"])
def test_linked_folders_are_read_and_each_file_once(tmp_path, place):
    put(tmp_path / "in/day/a.txt")
    put(tmp_path / "far/b.txt")
    (tmp_path / "in/linked").symlink_to(tmp_path / "far")
    (tmp_path / "in/alias").symlink_to("day")
    (tmp_path / "far/loop").symlink_to(tmp_path / "in")
    assert names(tmp_path / place) == ["a", "b"]
    assert read_documents(tmp_path / "in").ids.to_pylist() == ["day/a.txt", "linked/b.txt"]
    (tmp_path / "in/gone").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="gone is a link that leads nowhere"):
        find_files(f"{tmp_path}/{place}")


def test_every_packing_in_a_folder_is_read_or_named(tmp_path, caplog):
    put(tmp_path / "a.csv")
    put(tmp_path / "b.csv.zst", pa.compress(b"name,x\nb,1\n", "zstd", asbytes=True))
    zipped(tmp_path / "c.csv.zip", **{"c.csv": "name,x\nc,1\n", "__MACOSX/._c.csv": "x"})
    put(tmp_path / "part-00000", "name,x\nd,1\n")
    put(tmp_path / "notes.pdf")
    assert names(tmp_path) == ["a", "b", "c", "d"]
    assert "notes.pdf" in caplog.text
    put(tmp_path / "e.csv.snappy")
    put(tmp_path / "f.orc")
    with pytest.raises(InputError, match=r"No reader takes .*e\.csv\.snappy, .*f\.orc"):
        names(tmp_path)


def test_an_archive_of_two_tables_is_not_read_in_part(tmp_path):
    with pytest.raises(InputError, match="holds 2 files"):
        names(zipped(tmp_path / "t.csv.zip", a="name,x\na,1\n", b="name,x\nb,1\n"))


@pytest.mark.parametrize("place", ["", "t", "t/*/*.parquet", "t/d=1", "**/*.parquet", "t/d=1/*"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-ab12.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_old_versions_is_refused_however_it_is_reached(tmp_path, place, log, kind):
    put(tmp_path / "t" / log, "{}")
    file = put(tmp_path / "t/d=1/part-0.parquet")
    with pytest.raises(InputError, match=f"/t is an? {kind} table"):
        find_files(str(tmp_path / place))
    assert len(find_files(str(file))) == 1


def test_of_a_streaming_sink_only_committed_files_are_read(tmp_path):
    done = put(tmp_path / "part-00000-a.csv")
    put(tmp_path / "part-00000-b.csv")
    put(tmp_path / "_spark_metadata/0", "v1\n" + json.dumps({"path": done.as_uri()}))
    assert names(tmp_path) == names(tmp_path / "*.csv") == ["part-00000-a"]


def test_a_wildcard_stands_for_no_hidden_folder_and_no_output(tmp_path):
    for path in "d/a", "_day=1/b", "_temporary/0/c", ".staging/e", "d/out/f":
        put(tmp_path / f"_in/{path}.csv")
    put(tmp_path / "_in/d/out/.dendroflow-files", '["f.csv"]')
    for place in "_in", "_in/**/*.csv", "_in/*":
        assert names(tmp_path / place) == ["a", "b"]
    with pytest.raises(InputError, match="There is no file"):
        names(tmp_path / "_in/*/*/*.csv")
    assert names(tmp_path / "_in/_temporary/*/*.csv") == ["c"]
    assert names(tmp_path / "_in/d/out/f.csv") == ["f"]
    put(tmp_path / "_in/d/out/theirs.csv")
    assert names(tmp_path / "_in") == ["a", "b", "theirs"]


def test_sparks_empty_parts_and_left_out_nulls_are_no_fault(tmp_path):
    put(tmp_path / "csv/part-00000-x.csv", "")
    put(tmp_path / "csv/part-00001-x.csv.gz", gzip.compress(b""))
    with pytest.raises(InputError, match="it is empty"):
        names(tmp_path / "csv")
    put(tmp_path / "csv/part-00002-x.csv", "name,x\na,b\n")
    assert names(tmp_path / "csv") == ["a"]
    assert read_edges(tmp_path / "csv").nodes.to_pylist() == ["a", "b"]
    put(tmp_path / "csv/monday.csv", "")
    with pytest.raises(InputError, match=r"monday\.csv cannot be read: it is empty"):
        names(tmp_path / "csv")
    for number, content in enumerate(["", '{"a":1}\n', '{"a":2,"b":3}\n']):
        put(tmp_path / f"json/part-0000{number}-x.json", content)
    assert table(tmp_path / "json").to_pydict() == {"a": ["1", "2"], "b": [None, "3"]}


def test_the_study_reads_what_any_source_may_be(tmp_path):
    put(tmp_path / "a.csv.bz2", bz2.compress(b"x,label\n1,None\n2,NA\n3,b\n"))
    put(tmp_path / "b.jsonl", "".join(f'{{"x": {n}, "label": {n}}}\n' for n in (1, 2, 3)))
    (tmp_path / "c").mkdir()
    rows = pa.table({"x": [1, 2, 3], "label": [1, 2, 3]})
    pq.write_table(rows, tmp_path / "c/part-0.parquet")
    rows.to_pandas().to_excel(tmp_path / "d.xlsx", index=False, engine="xlsxwriter")
    found = {name: read_labelled(path).true_ks for name, path in find_tables(tmp_path).items()}
    assert found == {name: [3] for name in "abcd"}


@pytest.mark.parametrize("failing", ["info", "ls", "_open", "read"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.bz2", "t.csv.zip", "t.parquet", "t.xlsx"])
def test_a_failure_of_the_storage_may_be_retried(tmp_path, monkeypatch, name, failing):
    frame, path = pa.table({"name": ["a"], "x": [1]}).to_pandas(), tmp_path / name
    writers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers.get(path.suffix, frame.to_csv)(path, index=False)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    MemoryFileSystem().pipe(f"/bucket/{name}", path.read_bytes())
    assert names("memory://bucket") == ["a"]

    def slow_down(*_, **__):
        raise OSError("503 Slow Down")

    stored = type(MemoryFileSystem.store[f"/bucket/{name}"])
    monkeypatch.setattr(stored if failing == "read" else MemoryFileSystem, failing, slow_down)
    with pytest.raises(OSError, match="503 Slow Down"):
        names("memory://bucket")
