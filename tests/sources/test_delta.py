"""What delta-rs cannot write is added to a table's log as the protocol describes it."""

import json
import pickle
import shutil
import struct
import zlib
from datetime import UTC, date, datetime
from urllib.parse import quote
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap

from dendroflow.errors import InputError
from dendroflow.sources.data_files import files_below
from dendroflow.sources.documents import read_documents
from dendroflow.sources.edge_lists import read_edge_table
from dendroflow.sources.files import find_tables
from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source, read_table
from dendroflow.storage.runs import RunFolder
from tests.lakes import lake  # noqa: F401


def numbered(ids):
    return pa.table({"id": [*ids], "x": [each / 2 for each in ids]})


def rows_of(scan, columns=None):
    splits = pickle.loads(pickle.dumps(scan.splits))
    return pa.concat_tables(block for each in splits for block in each.blocks(columns))


def actions(table, version):
    lines = (table / f"_delta_log/{version:020d}.json").read_text().splitlines()
    return {kind: body for line in lines for kind, body in json.loads(line).items()}


def commit(table, version, **given):
    lines = (json.dumps({kind: body}) for kind, body in given.items())
    (table / f"_delta_log/{version:020d}.json").write_text("\n".join(lines))


def test_an_overwrite_a_delete_and_a_compaction_give_the_current_rows(lake):  # noqa: F811
    def ids(**options):
        return sorted(read_table(lake.uri, Source(path=lake.uri, **options))["id"].to_pylist())

    write_deltalake(lake.uri, numbered(range(100, 110)), storage_options=lake.delta)
    assert ids() == [*range(100, 110)]
    table = DeltaTable(lake.uri, storage_options=lake.delta)
    write_deltalake(table, numbered(range(5)), mode="overwrite")
    write_deltalake(table, numbered(range(5, 9)), mode="append")
    assert ids() == [*range(9)]
    table.delete("id IN (1, 7)")
    write_deltalake(table, numbered([9]), mode="append")
    assert ids() == [0, 2, 3, 4, 5, 6, 8, 9]
    assert table.optimize.compact()["numFilesRemoved"] > 1
    table.create_checkpoint()
    assert read_table(lake.uri).sort_by("id") == numbered([0, 2, 3, 4, 5, 6, 8, 9])
    assert ids(version=0) == [*range(100, 110)]
    with pytest.raises(InputError, match="99"):
        ids(version=99)


def test_deletion_vectors_hold_across_splits_and_among_files_of_one_name(
    tmp_path, folder, monkeypatch
):
    monkeypatch.setattr("dendroflow.sources.row_groups.SPLIT_ROWS", 4)
    table, settings = tmp_path / "the table #1", {"delta.enableDeletionVectors": "true"}
    write_deltalake(table.as_uri(), numbered([99]), configuration=settings)
    first = actions(table, 0)["add"]
    commit(table, 1, remove={"path": first["path"], "dataChange": True})
    for number, deleted in enumerate([[0, 5, 6, 9], [1, 2, 3, 11]]):
        (file := table / f"a%2F {number}/part-0.parquet").parent.mkdir()
        pq.write_table(numbered(range(12 * number, 12 * number + 12)), file, row_group_size=2)
        bitmap = struct.pack("<iqi", 1681511377, 1, 0) + BitMap(deleted).serialize()
        framed = struct.pack(">i", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
        (table / f"deletion_vector_{UUID(int=number)}.bin").write_bytes(b"\1" + framed)
        vector = {"storageType": "u", "pathOrInlineDv": f"{number:020d}", "offset": 1}
        vector |= {"sizeInBytes": len(bitmap), "cardinality": 4}
        add = {"path": quote(str(file.relative_to(table))), "size": file.stat().st_size}
        add |= {"stats": '{"numRecords": 12}', "deletionVector": vector}
        commit(table, 2 + number, add=first | add)
    (link := tmp_path / "link").symlink_to(table)
    scan = open_source(Source(path=str(link)), folder)
    assert len(scan.splits) == 6
    assert rows_of(scan) == numbered([1, 2, 3, 4, 7, 8, 10, 11, 12, *range(16, 23)])
    assert rows_of(scan) == pa.table(DeltaTable(table.as_uri()).scan()).sort_by("id")


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_found_after_they_swap_names(tmp_path, mode):
    table = tmp_path / "t"
    rows = pa.table({"a": [1, 2], "b": [3, 4], "p": ["x", "y"], "s": [{"u": 5}, None]})
    rows = rows.append_column("l", pa.array([None, [{"k": 6}, {"k": 7}]]))
    write_deltalake(table, rows, partition_by="p", configuration={"delta.columnMapping.mode": mode})
    about = actions(table, 0)["metaData"]
    schema = json.loads(about["schemaString"])
    schema["fields"][0]["name"], schema["fields"][1]["name"] = "b", "a"
    schema["fields"][3]["type"]["fields"][0]["name"] = "v"
    commit(table, 1, metaData=about | {"schemaString": json.dumps(schema)})
    assert read_table(table).sort_by("p").to_pylist() == [
        {"b": 1, "a": 3, "p": "x", "s.v": 5, "l": None},
        {"b": 2, "a": 4, "p": "y", "s.v": None, "l": [{"k": 6}, {"k": 7}]},
    ]


def test_odd_partitions_and_a_new_column(lake):  # noqa: F811
    places = ["a/b", "a b%20", None, "é", "x=y"]
    first = pa.table({"id": range(5), "the place": places})
    write_deltalake(lake.uri, first, partition_by="the place", storage_options=lake.delta)
    later = pa.table({"id": [5], "the place": ["z"], "new": [1.5]})
    write_deltalake(lake.uri, later, mode="append", schema_mode="merge", storage_options=lake.delta)
    rows = read_table(lake.uri).sort_by("id").to_pydict()
    assert rows == {"id": [*range(6)], "the place": [*places, "z"], "new": [None] * 5 + [1.5]}


@pytest.mark.parametrize(
    ("text", "ids", "files"),
    [
        ("day = '{date}'", [2, 3], 1),
        ("DAY < '{date}' OR id = 5", [0, 1, 5], 2),
        ("at > '2024-01-03 00:00:00.0005'", [4, 5], 1),
        ("x = 0.5", [1], 3),
        ("day > '2030-01-01'", [], 0),
    ],
)
def test_a_filter_skips_files(tmp_path, folder, text, ids, files):
    days = [1, 1, 2, 2, 3, 3]
    rows = numbered(range(6)).append_column("day", [[date(2024, 1, day) for day in days]])
    rows = rows.append_column("at", [[datetime(2024, 1, day, 0, 0, 0, 900, UTC) for day in days]])
    write_deltalake(tmp_path / "t", rows, partition_by="day")
    source = Source(path=f"{tmp_path}/t", filter=text).for_day(date(2024, 1, 2))
    scan = open_source(source, folder, columns={"id"}.__contains__)
    assert scan.rows == 2 * files
    found = rows_of(scan).sort_by("id").to_pydict()
    assert found == {"id": ids} | {name: [None] * len(ids) for name in ("x", "day", "at")}


def test_a_run_keeps_its_version_and_an_unchanged_one_is_the_same_input(tmp_path, folder):
    def scan_in(run, **options):
        return open_source(Source(path=f"{tmp_path}/t", **options), RunFolder(tmp_path / run))

    write_deltalake(tmp_path / "t", numbered(range(3)))
    first = scan_in("first")
    assert scan_in("second").fingerprint == first.fingerprint
    assert scan_in("second", filter="id > 0").fingerprint != first.fingerprint
    write_deltalake(tmp_path / "t", numbered([7]), mode="overwrite")
    RunFolder(tmp_path / "first").start_over()
    assert rows_of(scan_in("first")) == numbered(range(3))
    assert (scan_in("third").version.version, rows_of(scan_in("third"))) == (1, numbered([7]))
    assert scan_in("third").fingerprint != first.fingerprint
    DeltaTable(tmp_path / "t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match="vacuumed"):
        rows_of(scan_in("first"))
    shutil.rmtree(tmp_path / "t")
    write_deltalake(tmp_path / "t", numbered([8]))
    with pytest.raises(InputError, match="made anew"):
        scan_in("first")


def test_a_log_may_lead_only_to_the_data_folders(tmp_path, monkeypatch):
    write_deltalake(tmp_path / "t", numbered([1]))
    (other := tmp_path / "other").mkdir()
    pq.write_table(numbered([2]), other / "b.parquet")
    add = actions(tmp_path / "t", 0)["add"] | {"path": (other / "b.parquet").as_uri()}
    commit(tmp_path / "t", 1, add=add)
    with pytest.raises(InputError, match="lies outside it"):
        read_table(tmp_path / "t")
    monkeypatch.setenv("DENDROFLOW_DATA", str(other))
    assert read_table(tmp_path / "t").sort_by("id") == numbered([1, 2])


def test_an_unknown_feature_or_a_damaged_log_is_refused(tmp_path):
    write_deltalake(table := tmp_path / "t", numbered([1]))
    features = {"readerFeatures": ["timeCrystals"], "writerFeatures": ["timeCrystals"]}
    commit(table, 1, protocol={"minReaderVersion": 3, "minWriterVersion": 7} | features)
    with pytest.raises(InputError, match="timeCrystals"):
        read_table(table)
    (table / f"_delta_log/{1:020d}.json").write_text('{"add": {"pa')
    with pytest.raises(InputError, match=r"Delta table .* cannot be read"):
        read_table(table)


def test_the_study_graphs_topics_and_the_form_take_one(tmp_path):
    rows = pa.table({"a": ["one two", "three"], "b": ["x", "x"]})
    write_deltalake(table := tmp_path / "data/t", rows, partition_by="b")
    assert find_tables(table.parent) == {"t": str(table)}
    assert read_edge_table(table) == rows
    assert read_documents(table).texts == ["one two", "three"]
    assert [each.path for each in files_below(str(table.parent))] == [str(table)]
