"""PyIceberg deletes by rewriting files. Delete files are added as the specification describes."""

import json
import shutil
import struct
import zlib
from datetime import date, datetime
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, ManifestContent, ManifestWriterV2
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from pyroaring import BitMap

from dendroflow.errors import InputError
from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source, read_table
from tests.lakes import Lake, lake  # noqa: F401
from tests.sources.test_delta import numbered, rows_of


@pytest.fixture
def create(tmp_path):
    def created(rows, place=Lake(f"file://{tmp_path}/lake", {}, {})):  # noqa: B008
        database = f"sqlite:///{tmp_path}/catalog.db"
        catalog = SqlCatalog("shop", uri=database, warehouse=place.uri, **place.iceberg)
        catalog.create_namespace("sales")
        return catalog.create_table("sales.t", rows.schema)

    return created


def add_deletes(table, monkeypatch, file, content, kind="PARQUET"):
    about = {"file_path": file.as_uri(), "file_size_in_bytes": file.stat().st_size}
    about |= {"content": content, "file_format": kind, "partition": Record(), "record_count": 1}
    meta = ManifestWriterV2._meta.fget
    with monkeypatch.context() as patch:
        patch.setattr(ManifestWriterV2, "content", lambda _: ManifestContent.DELETES)
        patch.setattr(
            ManifestWriterV2, "_meta", property(lambda it: meta(it) | {"content": "deletes"})
        )
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            append.append_data_file(deletes := DataFile.from_args(**about))
            deletes.spec_id = 0


def folder_of(table):
    return Path(table.location().removeprefix("file://"))


def test_a_delete_gives_the_current_rows(lake, create, folder, caplog):  # noqa: F811
    table = create(numbered([0]), lake)
    assert read_table(table.location()) == numbered([0])[:0]
    table.append(numbered(range(5)))
    first, source = table.current_snapshot().snapshot_id, Source(path=table.location())
    assert open_source(source, folder).version.version == first
    table.append(numbered(range(5, 9)))
    table.delete("id IN (1, 7)")
    for place in table.location(), table.metadata_location:
        assert read_table(place).sort_by("id") == numbered([0, 2, 3, 4, 5, 6, 8])
    assert "Only the table's catalog knows" in caplog.text
    assert rows_of(open_source(source, folder)) == numbered(range(5))
    assert read_table(source.path, Source(path=source.path, version=first)) == numbered(range(5))
    with pytest.raises(InputError, match="no snapshot 12"):
        read_table(source.path, Source(path=source.path, version=12))


def test_position_deletes_and_deletion_vectors_hold_across_splits(create, folder, monkeypatch):
    monkeypatch.setattr("dendroflow.sources.row_groups.SPLIT_ROWS", 4)
    table = create(numbered([0]))
    table.transaction().set_properties({"write.parquet.row-group-limit": "2"}).commit_transaction()
    table.append(numbered(range(12)))
    (data,) = [task.file.file_path for task in table.scan().plan_files()]
    table.append(numbered([12]))
    file = folder_of(table) / "data/deletes.parquet"
    pq.write_table(pa.table({"file_path": [data] * 3, "pos": [0, 5, 11]}), file)
    add_deletes(table, monkeypatch, file, DataFileContent.POSITION_DELETES)

    bitmap = bytes.fromhex("d1d33964") + struct.pack("<qi", 1, 0) + BitMap([6]).serialize()
    blob = struct.pack(">i", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    about = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    about |= {"offset": 4, "length": len(blob), "properties": {"referenced-data-file": data}}
    footer = json.dumps({"blobs": [about]}).encode()
    file = file.with_suffix(".puffin")
    file.write_bytes(
        b"PFA1" + blob + b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1"
    )
    add_deletes(table, monkeypatch, file, DataFileContent.POSITION_DELETES, "PUFFIN")

    scan = open_source(Source(path=table.metadata_location), folder)
    assert len(scan.splits) == 4
    assert rows_of(scan).sort_by("id") == numbered([1, 2, 3, 4, 7, 8, 9, 10, 12])


def test_equality_deletes_are_refused(create, monkeypatch):
    (table := create(numbered([0]))).append(numbered(range(3)))
    pq.write_table(numbered([1]), file := folder_of(table) / "data/deletes.parquet")
    add_deletes(table, monkeypatch, file, DataFileContent.EQUALITY_DELETES)
    with pytest.raises(InputError, match=r"equality deletes.*rewrite_data_files"):
        read_table(table.location())


def test_columns_are_found_by_their_ids(create):
    rows = pa.table({"a": pa.array([1], pa.int32()), "b": ["x"], "s": [{"u": 5}], "l": [[1.5]]})
    rows = rows.append_column("key", pa.array([UUID(int=7).bytes], pa.uuid()))
    (table := create(rows)).append(rows)
    with table.update_schema() as change:
        change.update_column("a", LongType()).delete_column("b").rename_column("s.u", "v")
    table.update_schema().rename_column("a", "c").commit()
    table.update_schema().add_column("b", LongType()).commit()
    assert read_table(table.location()).to_pylist() == [
        {"c": 1, "s.v": 5, "l": [1.5], "key": str(UUID(int=7)), "b": None}
    ]


def test_a_file_from_elsewhere_is_read_by_its_mapped_names(create):
    table = create(numbered([0]))
    pq.write_table(numbered([4]), file := folder_of(table) / "old.parquet")
    table.add_files([file.as_uri()])
    table.update_schema().rename_column("x", "y").commit()
    assert read_table(table.location()).to_pylist() == [{"id": 4, "y": 2}]


def test_a_filter_skips_files_and_partitions_are_columns(create, folder):
    days = [1, 1, 2, 2, 3, 3]
    rows = numbered(range(6)).append_column("day", [[date(2024, 1, day) for day in days]])
    rows = rows.append_column("at", [[datetime(2024, 1, day, 9) for day in days]])
    rows = rows.append_column("shop", [["a/b", "a/b", None, None, "c", "c"]])
    table = create(rows)
    table.update_spec().add_identity("day").add_identity("shop").commit()
    table.append(rows)
    table.update_spec().add_field("at", DayTransform()).commit()
    assert read_table(table.location()).sort_by("id") == rows
    for text, ids, files in [
        ("day = '2024-01-02'", [2, 3], 1),
        ("at >= '2024-01-03' OR shop < 'b'", [0, 1, 4, 5], 2),
        ("shop IS NULL AND id > 2.5", [3], 3),
        ("id > 99999999999", [], 0),
    ]:
        scan = open_source(Source(path=table.location(), filter=text), folder)
        assert (sorted(rows_of(scan, ["id"])["id"].to_pylist()), scan.rows) == (ids, 2 * files)


def test_only_a_catalog_tells_an_uncommitted_file(create, tmp_path, folder, monkeypatch):
    (table := create(numbered([0]))).append(numbered([1]))
    metadata = folder_of(table) / "metadata"
    (empty,), (filled,) = metadata.glob("00000-*.json"), metadata.glob("00001-*.json")
    shutil.copy(empty, metadata / "00001-failed.metadata.json")
    with pytest.raises(InputError, match="only its catalog knows"):
        read_table(table.location())
    catalogs = {"catalog": {"shop": {"uri": f"sqlite:///{tmp_path}/catalog.db"}}}
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG.config", catalogs)
    scan = open_source(Source(path="iceberg://shop/sales.t"), folder)
    assert (rows_of(scan), scan.version.is_committed) == (numbered([1]), True)
    with pytest.raises(InputError, match=r"sales.gone"):
        read_table("iceberg://shop/sales.gone")

    (metadata / "00001-failed.metadata.json").unlink()
    empty.rename(metadata / "v9.metadata.json")
    filled.rename(metadata / "v10.metadata.json")
    scan = open_source(Source(path=table.location()), folder)
    assert (rows_of(scan), scan.version.is_committed) == (numbered([1]), True)


def test_a_copy_does_not_read_its_original(create, tmp_path):
    (table := create(numbered([0]))).append(numbered([1]))
    shutil.copytree(folder_of(table), tmp_path / "copy")
    with pytest.raises(InputError, match="moved or copied"):
        read_table(tmp_path / "copy")
