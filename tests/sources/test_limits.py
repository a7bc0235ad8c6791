import errno
import gzip
import resource
import signal
import tempfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines.graph.edges import read_edges
from dendroflow.sources.files import find_files
from dendroflow.sources.tables import read_blocks, read_table


def test_the_copy_of_the_input_has_no_name_for_a_kill_to_leave(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 70_000)
    blocks = read_blocks(find_files(str(tmp_path / "t.csv")))
    next(blocks)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("read", [read_table, read_edges])
def test_a_full_temporary_folder_may_be_retried(tmp_path, read):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 100_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as failure:
            read(tmp_path / "t.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert failure.value.errno == errno.EFBIG


@pytest.mark.parametrize("suffix", ["csv.bz2", "csv.xz", "csv.zst", "csv.zip", "parquet"])
def test_a_corrupt_file_is_not_retried(tmp_path, suffix):
    path, rows = tmp_path / f"t.{suffix}", pa.table({"a": range(5000), "b": range(5000)})
    if suffix == "parquet":
        pq.write_table(rows, path)
    else:
        rows.to_pandas().to_csv(path, index=False)
    whole = path.read_bytes()
    for broken in whole[: len(whole) // 2], whole[:4] + b"\xff" * 200 + whole[204:]:
        path.write_bytes(broken)
        with pytest.raises(InputError, match=f"^t.{suffix} "):
            read_table(path)


def test_a_file_that_unpacks_without_end_is_refused_early(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2_500_000) * 300)
    with pytest.raises(InputError, match="over 250 MB and over 250 times its size"):
        read_table(tmp_path / "t.csv.gz")


def test_a_workbook_that_unpacks_without_end_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " ")
        archive.infolist()[0].file_size = 3_000_000_000
    with pytest.raises(InputError, match="over 250 MB"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("unit", "message"), [("xx", "line 3 is longer than 16 MB"), ("x\n", "longer than 16 MB")]
)
def test_a_long_cell_is_read_and_a_huge_one_refused_in_few_words(tmp_path, unit, message):
    (tmp_path / "t.csv").write_text(f'a,b\n1,y\n2,"{unit * 1_500_000}z"\n3,y\n')
    assert len(read_table(tmp_path / "t.csv")["b"][1].as_py()) == 3_000_001
    (tmp_path / "t.csv").write_text(f'a,b\n1,y\n2,"{unit * 9_000_000}"\n3,y\n')
    with pytest.raises(InputError, match=message) as failure:
        read_table(tmp_path / "t.csv")
    assert len(str(failure.value)) < 200
