from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.settings import TableConfig
from dendroflow.preparation.settings import TableInput
from dendroflow.preparation.table_input import ingest
from dendroflow.storage.inputs import read_rows
from dendroflow.storage.runs import RunFolder
from tests.support import ROOT

EXAMPLE = TableConfig.load(ROOT / "include/configs/examples/recency_frequency_spend.yaml")
DAY = date(2025, 3, 20)
RNG = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "customer_id": [f"{each:03d}" for each in RNG.integers(0, 40, 300)],
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 500, 300), "D"),
        "amount": RNG.lognormal(6, 1, 300).round(2),
    }
)


def aggregate(path, query=EXAMPLE.aggregate, day=DAY, **settings):
    folder = RunFolder.of("dag", "run")
    config = TableInput.parse({"source": str(path), "aggregate": query} | settings)
    _, profile = ingest(config, folder, day=day)
    return pa.concat_tables(read_rows(folder)).to_pandas(), profile


def by_pandas(log, day):
    day = pd.Timestamp(day)
    log = log[(log["date"] <= day) & (log["date"] > day - pd.DateOffset(years=1))]
    table = log.groupby("customer_id", as_index=False).agg(
        recency=("date", "max"), frequency=("date", "size"), spend=("amount", "sum")
    )
    return table.assign(recency=(day - table["recency"]).dt.days)


@pytest.fixture
def log_file(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


WRITERS = {
    "a.csv.gz": lambda path: LOG.to_csv(path, index=False),
    "german.csv": lambda path: LOG.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    ),
    "american.csv": lambda path: LOG.assign(amount=LOG["amount"].map("${:,.2f}".format)).to_csv(
        path, index=False, date_format="%m/%d/%y"
    ),
    "spelled.tsv": lambda path: LOG.to_csv(path, index=False, sep="\t", date_format="%d %b %Y"),
    "a.parquet": lambda path: LOG.assign(date=LOG["date"].dt.date).to_parquet(path),
    "a.jsonl": lambda path: LOG.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.xlsx": lambda path: LOG.to_excel(path, index=False, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_and_spelling_gives_what_pandas_does(name, tmp_path):
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(aggregate(tmp_path / name)[0], by_pandas(LOG, DAY))


def test_the_example_on_a_real_log(shared_data):
    path, day = shared_data / "business/cdnow-purchases.csv", date(1998, 3, 31)
    log = pd.read_csv(path, dtype={"customer_id": str}, parse_dates=["date"])
    pd.testing.assert_frame_equal(aggregate(path, day=day)[0], by_pandas(log, day))


def test_the_fingerprint_is_of_the_days_rows(log_file):
    days = DAY, DAY, date(2025, 3, 21)
    first, again, later = (aggregate(log_file, day=day)[1].fingerprint for day in days)
    assert first == again != later


def test_times_codes_truths_and_each_way_to_write_the_date(tmp_path):
    (tmp_path / "a.csv").write_text(
        "zip,at_time,paid,cds,invoice_no\n01234,2025-03-18T23:00:00-01:00,yes,2,7\n"
        "01234,2025-03-19 12:00,no,NA,C8\n20000,2025-03-01 06:00,yes,3,9\nTotal,,,5,\n"
    )
    rows, _ = aggregate(
        tmp_path / "a.csv",
        "SELECT zip, {date} - min(at_time) AS idle, sum(cds) FILTER (paid) AS cds, "
        "max(invoice_no) AS last, '{date:%Y}' AS \"é;é\" FROM events "
        "WHERE at_time < '{date}' AND at_time < DATE '{date}' GROUP BY ALL; -- It's all.",
    )
    assert rows.to_numpy().tolist() == [
        ["01234", 1, 2, "C8", "2025"],
        ["20000", 18.75, 3, "9", "2025"],
    ]


def test_a_stray_word_stops_only_a_query_that_uses_its_column(tmp_path):
    log = LOG.astype({"amount": str})
    log.loc[6, "amount"] = "tbd"
    log.to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="'amount', data row 7: 'tbd' is not a number"):
        aggregate(path)
    assert len(aggregate(path, preparation={"missing_words": ["tbd"]})[0]) == len(
        by_pandas(LOG, DAY)
    )
    assert len(aggregate(path, "SELECT customer_id, count(*) FROM events GROUP BY 1")[0]) == 40


def test_dates_that_read_two_ways_are_not_guessed(tmp_path):
    LOG[LOG["date"].dt.day <= 12].to_csv(tmp_path / "a.csv", index=False, date_format="%d/%m/%Y")
    with pytest.raises(InputError, match="may be written %d/%m/%Y or %m/%d/%Y"):
        aggregate(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM read_csv('{file}')", "disabled"),
        ("SELECT * FROM '{file}'", "disabled|does not exist"),
        ("SELECT * FROM glob('{file}*')", "disabled"),
        ("COPY events TO '{file}.copy'", "one SELECT"),
        ("SET enable_external_access = true; SELECT 1", "one SELECT"),
        ("SELECT * FROM LOG", "does not exist"),
        ("SELECT price FROM events", r"(?s)price.*events has customer_id \(string\)"),
        ("SELEC 1", "syntax error"),
        ("SELECT 1 AS a, 2 AS a", "two columns are named 'a'"),
        ("SELECT * FROM events WHERE amount < 0", "has no rows"),
    ],
)
def test_a_query_reaches_only_the_events_and_its_faults_are_named(query, message, log_file):
    with pytest.raises(InputError, match=message):
        aggregate(log_file, query.format(file=log_file))
    assert not list(log_file.parent.glob("*.copy"))


@pytest.mark.parametrize("place", [None, "format", "preparation", "gates", "tree"])
def test_a_form_cannot_aggregate(place):
    asked = {"aggregate": "SELECT 1"}
    with pytest.raises(InputError, match="aggregate: Extra inputs"):
        TableForm.parse({"path": "log.csv"} | ({place: asked} if place else asked)).as_config()


def test_a_forms_query_does_not_run_over_files():
    with pytest.raises(InputError, match="exactly one of"):
        TableForm(path="log.csv", query="SELECT 1").as_config()
