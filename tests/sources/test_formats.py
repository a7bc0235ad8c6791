import bz2
import gzip
import json
import lzma
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from dendroflow.errors import InputError
from dendroflow.sources.files import find_files
from dendroflow.sources.settings import ReadOptions, Source
from dendroflow.sources.tables import read_blocks, read_table

ROWS = [["id", "size", "kind"], ["007", 1.5, "é"], ["008", 2, None]]
AS_TEXT = {"id": ["007", "008"], "size": ["1.5", "2"], "kind": ["é", None]}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 1, row)
    return path


def read_all(place):
    return pa.concat_tables(read_blocks(find_files(str(place)))).to_pydict()


def test_a_workbooks_table_is_found_behind_notes_and_a_title(tmp_path):
    path = workbook(tmp_path / "t.XLSX", notes=[["Read me"]], data=[["Sizes"], [], *ROWS], blank=[])
    assert read_table(path).to_pydict() == AS_TEXT


def test_of_two_tables_in_a_workbook_one_must_be_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=ROWS[:2], new=ROWS)
    with pytest.raises(InputError, match="'old', 'new' all hold tables"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'next', only 'old', 'new'"):
        read_table(path, ReadOptions(sheet="next"))
    assert read_table(path, ReadOptions(sheet="new")).to_pydict() == AS_TEXT


def test_json_lines_keep_ids_and_strays_and_spread_records(tmp_path):
    lines = [{"id": "007", "at": {"x": 1}}, {"at": {"x": "ten"}, "id": 2**70, "late": True}]
    text = "\ufeff" + "\n\n".join(map(json.dumps, lines))
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert read_table(tmp_path / "t.jsonl.gz").to_pydict() == {
        "id": ["007", str(2**70)],
        "at.x": ["1", "ten"],
        "late": [None, "true"],
    }


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(tmp_path, encoding):
    (tmp_path / "t.txt").write_text("id\tsize\tkind\n007\t1.5\té\n008\t2\t\n", encoding)
    with pytest.raises(InputError, match=r"not utf-8 text.*source\.encoding"):
        read_table(tmp_path / "t.txt")
    assert read_table(tmp_path / "t.txt", ReadOptions(encoding=encoding)).to_pydict() == AS_TEXT


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.bz2", bz2.compress(b"id,x\n007,1.5\n")),
        ("t.csv.xz", lzma.compress(b"id,x\n007,1.5\n")),
        ("t.json", b'[{"id": "007", "x": 1.5}]'),
    ],
)
def test_other_packings_and_a_json_array(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_table(tmp_path / name).to_pylist() == [{"id": "007", "x": "1.5"}]


def test_the_settings_overrule_the_sniffer(tmp_path):
    (tmp_path / "t.txt").write_text("# who knows whom, and more\nann:bob\nbob:cy\n")
    table = read_table(tmp_path / "t.txt", ReadOptions(header=False, delimiter=":", comment="#"))
    assert table.to_pydict() == {"column_1": ["ann", "bob"], "column_2": ["bob", "cy"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 1000)[:-12]),
        ("t.csv.gz", b"a,b\n1,2\n"),
        ("t.parquet", b"a,b\n1,2\n"),
        ("t.xlsx", b"a,b\n1,2\n"),
        ("t.jsonl", b'{"a": 1}\n{"a": '),
        ("t.jsonl", b"1\n2\n"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name} cannot be read"):
        read_table(tmp_path / name)


def test_a_dated_glob_joins_files_whatever_their_order_of_columns(tmp_path):
    (tmp_path / "20260102-b.csv").write_text("x;id\n2;02\n")
    (tmp_path / "20260102-a.csv").write_text("id,x\n01,1\n")
    (tmp_path / "20260103-a.csv").write_text("id,y\n03,3\n")
    source = Source(path=f"{tmp_path}/{{date:%Y%m%d}}-*.csv").for_day(date(2026, 1, 2))
    assert read_all(source.path) == {"id": ["01", "02"], "x": ["1", "2"]}
    with pytest.raises(InputError, match=r"20260103-a\.csv cannot be read.*column 'x'"):
        read_all(tmp_path / "*.csv")
    with pytest.raises(InputError, match="There is no file"):
        read_all(tmp_path / "2025*.csv")


def test_a_folder_of_parquet_gets_types_that_fit_every_file(tmp_path):
    words = pa.array(["a"]).dictionary_encode()
    pq.write_table(pa.table({"x": [1], "w": words}), tmp_path / "part-0.parquet")
    pq.write_table(pa.table({"w": pa.nulls(1), "x": [2.5]}), tmp_path / "part-1.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_all(tmp_path) == {"x": [1.0, 2.5], "w": ["a", None]}
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="is a Delta table"):
        read_all(tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "exactly one of"),
        ({"path": "a", "table": "b"}, "exactly one of"),
        ({"path": "a", "connection": "b"}, "needs a query"),
        ({"query": "a", "connection": "postgresql://u:p@h"}, "not a URL"),
        ({"path": "a", "encoding": "morse"}, "encoding: 'morse'"),
    ],
)
def test_a_bad_source_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        Source.parse(source)


def test_notes_beside_a_sheets_table_are_left_out(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[*ROWS[:2], [*ROWS[2], None, "ask Ann"]])
    assert read_table(path).to_pydict() == AS_TEXT


def test_a_nested_json_number_stays_apart_from_text_with_decimal_commas(tmp_path):
    cells = ['"3,5"', "1.234", "7", "null", '"1.234"', "true"]
    (tmp_path / "t.jsonl").write_text("".join(f'{{"a": {{"b": {each}}}}}\n' for each in cells))
    expected = ["3,5", "1234e-3", "7", None, "1.234", "true"]
    assert read_table(tmp_path / "t.jsonl").to_pydict() == {"a.b": expected}
