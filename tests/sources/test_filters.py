from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from dendroflow.errors import InputError
from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source, read_table
from dendroflow.storage.table_names import source_of

ROWS = pa.table(
    {
        "id": range(6),
        "n": [1, 2, None, 4, 5, -6],
        "the place": ["a/b", "it's", None, "a b%20", "é", "a/b"],
        "day": [date(2024, 1, day) for day in (1, 1, 2, 2, 3, 3)],
        "at": [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in range(6)],
        "price": [Decimal(f"{each}.10") for each in range(6)],
        "paid": [True, False, None] * 2,
    }
)


def read(path, text=None):
    return read_table(path, Source.parse({"path": str(path), "filter": text}))


@pytest.fixture
def hive(tmp_path):
    keys = {"partitioning": ["day", "the place"], "partitioning_flavor": "hive"}
    ds.write_dataset(ROWS, tmp_path / "hive", format="parquet", **keys)
    return tmp_path / "hive"


@pytest.mark.parametrize(
    "text",
    [
        "n != 2",
        "NOT (n > 1.5 AND day <> '2024-01-03') OR n IS NULL",
        "n not between -6 and 2",
        "\"the place\" IN ('it''s', 'a b%20') OR N = 1 AND paid = true",
        "\"the place\" NOT IN ('a/b') AND day >= DATE '2024-01-02'",
        '"the place" IS NULL OR NOT paid IS NOT NULL',
        "\"at\" < '2024-01-01 04:00:00+02:00' OR price = 4.1",
        "\"the place\" = 'x'' OR ''1''=''1'",
    ],
)
def test_a_filter_gives_duckdbs_rows(tmp_path, hive, text):
    expected = [id_ for (id_,) in duckdb.from_arrow(ROWS).filter(text).select("id").fetchall()]
    pq.write_table(ROWS, tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet", text)["id"].to_pylist() == expected
    assert sorted(read(hive, text)["id"].to_pylist()) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("n = 1; DROP TABLE t", "expected AND or OR, but found ;"),
        ("n = (SELECT 1)", "expected a number"),
        ("read_text('a') = 'b'", "expected a comparison"),
        ('day = "2024-01-01"', "single quotes"),
        ("day = '2024", "single quotes"),
        ("(" * 500, "nested"),
        ("\"the place\" < '2024-01-01'", "holds text such as"),
        ("price < 1e99", "cannot be compared"),
        ("m = 1", "no column 'm'"),
        ("n = 'one'", "'n' is of type int64"),
        ('"the place" > 3', "more than plain numbers"),
    ],
)
def test_anything_else_is_refused(hive, text, reason):
    with pytest.raises(InputError, match=f"filter: .*{reason}"):
        read(hive, text)


def test_keys_below_the_path_become_columns(hive):
    rows = read(hive).sort_by("id")
    assert rows["the place"] == ROWS["the place"]
    assert rows["day"] == ROWS["day"].cast(pa.string())
    assert read(f"{hive}/day=*/*/*.parquet").sort_by("id") == rows
    assert {*rows.column_names} - {*read(hive / "day=2024-01-01").column_names} == {"day"}


def test_other_partitions_are_not_opened(hive, folder):
    for file in hive.glob("day=2024-01-01/*/*"):
        file.write_text("damaged")
    source = Source(path=str(hive), filter="day = '{date}' AND n > 0").for_day(date(2024, 1, 3))
    scan = open_source(source, folder, columns={"day"}.__contains__)
    assert pa.concat_tables(scan.blocks(["day", "n"])).to_pylist() == [
        {"day": "2024-01-03", "n": None}
    ]
    with pytest.raises(InputError, match="cannot be read"):
        read(hive)


def test_text_is_compared_as_numbers_and_a_files_own_column_stays(tmp_path):
    for month in "02", "10":
        (part := tmp_path / f"t/month={month}/x=0").mkdir(parents=True)
        (part / "a.csv").write_text("name,x\na,9\nb,N/A\nc,10\n")
    rows = read(tmp_path / "t", "month < 3 AND x > 9")
    assert rows.to_pylist() == [{"name": "c", "x": "10", "month": "02"}]


def test_each_filter_has_a_history_of_its_own():
    sources = [Source(path="t", filter=text).model_dump() for text in (None, "n = 1", "n = 2")]
    assert len({source_of({"source": each}) for each in sources}) == 3
