import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dendroflow.errors import InputError
from dendroflow.sources import header
from dendroflow.sources.numbers import to_numbers
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.tables import read_table

CLEAN = "id,size,cost\n007,1.5,-1200.5\n008,2.25,30\n009,3,4.5\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "a title": "Costs\n\n" + CLEAN,
    "a padded title": "Costs,,\n,,\n" + CLEAN,
    "Excel's separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("30\n", "30\n\n,,\n") + "\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "a delimiter after each row but the header": CLEAN.replace("\n", ",\n").replace("t,\n", "t\n"),
    "a delimiter after one row": CLEAN.replace("30\n", "30,\n"),
    "grouped with commas": CLEAN.replace("-1200.5", '"−1,200.5"'),
    "grouped with points": "id;size;cost\n007;1,5;-1.200,5\n008;2,25;30\n009;3;4,5\n",
    "three kinds of line end": "id,size,cost\r007,1.5,-1200.5\r\n008,2.25,30\n009,3,4.5",
    "export details": "Made by,Ann\nRows,3\n" + CLEAN,
    "group names": ",measured,paid\n" + CLEAN,
    "an accountant's minus": CLEAN.replace("-1200.5", "(1200.5)"),
    "grouped with spaces": CLEAN.replace("1200", "1\xa0200"),
}


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    table = read(tmp_path, SAVED[form])
    assert table.column_names == ["id", "size", "cost"]
    assert table["id"].to_pylist() == ["007", "008", "009"]
    assert to_numbers(table, "size").tolist() == [1.5, 2.25, 3]
    assert to_numbers(table, "cost").tolist() == [-1200.5, 30, 4.5]


def test_gzip_and_parquet(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz") == read(tmp_path, CLEAN)
    pq.write_table(pa.table({"n": [1, None, 3]}), tmp_path / "t.parquet")
    numbers = to_numbers(read_table(tmp_path / "t.parquet"), "n")
    np.testing.assert_array_equal(numbers, [1, np.nan, 3])


def test_a_name_is_never_a_pattern(tmp_path):
    read(tmp_path, CLEAN, "a1.csv")
    assert read(tmp_path, "x,y\n1,2\n", "a[1]*.csv").to_pydict() == {"x": ["1"], "y": ["2"]}


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,cat\n3,4,dog\n", ["column_1", "column_2", "column_3"], 2),
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 2),
        ("land,2019,2020,2021\nPeru,4,5,6\n", ["land", "2019", "2020", "2021"], 1),
        (",x,y\n0,4,5\n", ["column_1", "x", "y"], 1),
        ("0,1\n0.5,4.5\n", ["0", "1"], 1),
        ("1,5;2,5\n3,5;4,5\n6,5;7\n", ["column_1", "column_2"], 3),
        ("?,?\n2,3\n", ["column_1", "column_2"], 2),
        ("0 1\n2 3\n", ["column_1", "column_2"], 2),
        ("id,lists\n1,2;3\n2,4;5\n3,6;7\n", ["id", "lists"], 3),
        ("x\n1\n2\n", ["x"], 2),
    ],
)
def test_the_header_is_told_from_data(tmp_path, text, names, rows):
    table = read(tmp_path, text)
    assert (table.column_names, len(table)) == (names, rows)


def test_words_for_missing_values_are_nan(tmp_path):
    table = read(tmp_path, "a,b\nNA,1\n ? ,2\n,3\n4,4\n")
    np.testing.assert_array_equal(to_numbers(table, "a"), [np.nan, np.nan, np.nan, 4])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("\n,,\n", "it is empty"),
        ("a,b\n" + "1,2\n" * 70_000 + "3,4,5\n", "70002|70001"),
        (",".join("1" * 5001), "5,001 columns; the limit is 5,000"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a,b\n1,2\n3,4,5\n", "data row 2 has more cells than the header"),
        ('a,b\n1,2\n3,"4\n5,6\n7,8\n', "quote"),
        ("a,b\n1,é\n".encode("latin-1"), "utf-8"),
        ("a,b\n1,2\nten,4\n", "column 'a', data row 2: 'ten' is not a number"),
        ("a;b\n1,5;2\n2.5;4\n", "column 'a', data row 2: '2.5' is not a number"),
        ('a,b\n"1,200",2\n30,4\n', "'1,200' may mark decimals or thousands"),
    ],
    ids=range(11),
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        to_numbers(read(tmp_path, content), "a")


def test_one_column_with_decimal_commas_is_not_taken_for_two(tmp_path):
    path = tmp_path / "one.csv"
    path.write_text("height\n1,5\n2\n-3,25\n")
    with pytest.raises(InputError, match="one column with decimal commas"):
        read_table(path)
    assert read_table(path, ReadOptions(delimiter=";")).to_pydict() == {
        "height": ["1,5", "2", "-3,25"]
    }


@pytest.mark.parametrize("whole", ["a,b,c\n1,2,3\n4,5,6\n7,8,9", "a;b;c\n1,5;2,5;3\n7,5;8,5;9"])
def test_a_file_that_was_cut_off_is_refused(tmp_path, whole):
    path = tmp_path / "cut.csv"
    path.write_text(whole)
    assert read_table(path)["c"][-1].as_py() == "9"
    path.write_text(whole[: whole.rindex("8") + 1])
    with pytest.raises(InputError, match="ends in the middle of a row"):
        read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        '"mpg" "make"\n"Mazda RX4" 21.5 "a b"\n"Fiat 128" 32 "c"\n',
        '"mpg","make"\n"Mazda RX4",21.5,"a b"\n"Fiat 128",32,"c"\n',
        "mpg\tmake\nMazda RX4\t21.5\ta b\nFiat 128\t32\tc\n",
        '"mpg";"make"\n"Mazda RX4";21,5;"a b"\n"Fiat 128";32;"c"\n',
    ],
)
def test_a_header_that_r_left_one_cell_short_has_row_names_under_it(tmp_path, text):
    table = read(tmp_path, text)
    assert table.column_names == ["row.names", "mpg", "make"]
    assert table["row.names"].to_pylist() == ["Mazda RX4", "Fiat 128"]
    assert to_numbers(table, "mpg").tolist() == [21.5, 32]


@pytest.mark.parametrize(
    "text",
    ["name,cost\nann,1,5\nbob,2,5\n", "a,b,\n" + "1,2,\n" * 9 + "3,4,5,\n", "a;b\n1,5;2;3\n"],
)
def test_cells_that_a_stray_delimiter_shifted_are_no_row_names_or_notes(tmp_path, text):
    with pytest.raises(InputError, match="more cells than the header"):
        read(tmp_path, text)


def test_notes_beside_the_table_are_left_out(tmp_path):
    rows = [f"{n},2,,,{'see, Ann' if n >= 8 else ','}" for n in range(12)]
    text = "\n".join(["a,b,,,,", *rows, ",,,,,a last note", ""])
    assert read(tmp_path, text).to_pydict() == {"a": [*map(str, range(12))], "b": ["2"] * 12}


@pytest.mark.parametrize("gap", ["", ",,"])
def test_notes_in_most_rows_are_left_out_too(tmp_path, gap):
    rows = [f"{n},2,3,{gap}{'checked' * (n >= 8)}\n" for n in range(99)]
    assert read(tmp_path, "".join([f"a,b,c,{gap}\n", *rows])).column_names == ["a", "b", "c"]


def test_a_full_last_column_without_a_name_is_data(tmp_path):
    assert read(tmp_path, "a,b,\n1,2,3\n4,5,6\n").column_names == ["a", "b", "column_3"]


def test_the_first_row_of_a_wide_table_is_judged_without_reading_every_column(
    tmp_path, monkeypatch
):
    judged, holds_numbers = [], header._holds_numbers
    monkeypatch.setattr(header, "_holds_numbers", lambda c: judged.append(c) or holds_numbers(c))
    (tmp_path / "t.csv").write_text(("0.5," * 50 + "ad.\n") * 5)
    assert read_table(tmp_path / "t.csv").shape == (5, 51)
    assert judged == [["ad."] * 4]
