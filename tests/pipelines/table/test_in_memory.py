import gc
import os
import subprocess
import sys
from html import unescape

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dendroflow
from dendroflow.errors import InputError
from dendroflow.preparation import raw_rows
from dendroflow.publishing.results import Result
from dendroflow.sources.frames import as_table, index_id
from dendroflow.storage import memory
from tests.pipelines.experiment.test_study_report import Page
from tests.pipelines.table.support import groups

# The command and the function, where no extra's package can be imported, nor scikit-learn.
WITHOUT_EXTRAS = """
import sys
absent = "airflow pyspark py4j matplotlib psutil psycopg fastapi httpx filelock sklearn scipy.stats"
sys.modules.update(dict.fromkeys(absent.split()))
import os, pandas, dendroflow
from dendroflow.cli import main

frame = pandas.read_csv(sys.argv[1])
dendroflow.cluster(frame, k=range(4, 6), outcomes=["Status"]).save("function")
assert os.listdir() == ["function"]
assert main(["cluster", sys.argv[1], "--k", "4..5", "--outcome", "Status", "--out", "command"]) == 0
assert main(["explain", "command", "7"]) == 0
assert main(["rename", "loans", "0", "A", "--destination", "postgresql://"]) == 1
"""


def test_the_function_and_the_command_agree_and_need_no_extra(
    shared_data, tmp_path, tmp_path_factory
):
    loans = tmp_path_factory.mktemp("input") / "loans.csv"
    loans.write_text(
        "".join((shared_data / "business/loans.csv").read_text().splitlines(True)[:600])
    )
    command = [sys.executable, "-c", WITHOUT_EXTRAS, loans]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "needs the extra `postgres`" in ran.stderr
    function, command = (Result(tmp_path / name) for name in ("function", "command"))
    assert function.labels() == command.labels() and function.names() == command.names()
    assert function.rules() == command.rules() and function.outcomes() == command.outcomes()


@pytest.fixture(scope="module")
def shop():
    frame = groups().rename(columns={"x": 'a"; --<b>'}).set_index("id")
    frame["tier"] = pd.Categorical(np.where(frame.y > 6, "gold", "basic"))
    frame.iloc[5, 1] = np.nan
    return frame, dendroflow.cluster(frame, k=3, names={1: "Big"})


def test_a_result_gives_its_clusters_as_tables(shop):
    frame, result = shop
    assert result.labels()["id"].to_pylist() == frame.index.tolist()
    assert result.clusters().select(["name", "rows"]).to_pydict() == {
        "name": ["", "Big", ""],
        "rows": [120, 90, 60],
    }
    profiles = result.profiles().to_pandas().set_index(["cluster", "column"])
    assert profiles.value[1, "z"] == pytest.approx(frame.z[120:210].median(), abs=0.05)
    assert profiles.typical[2, "tier"] == "gold"
    assert set(result.rules()["cluster"].to_pylist()) == {0, 1, 2}
    by_rules = duckdb.from_df(frame).select(result.read_text("rules.sql")).fetchall()
    assert np.mean(np.ravel(by_rules) == result.labels()["cluster"].to_numpy()) > 0.99
    assert result.model.assign(frame)["cluster"] == result.labels()["cluster"]


def test_a_notebook_gets_the_report_in_a_frame_of_its_own(shop):
    ((tag, attributes),) = Page(shop[1]._repr_html_()).tags
    assert tag == "iframe" and not attributes["sandbox"]
    page = Page(attributes["srcdoc"])
    assert [row[0].strip() for row in page.tables["rules-1"][1:]] == [
        each.text for each in shop[1].manifest.rules.of_cluster(1)
    ]
    assert "--<b>" in unescape(attributes["srcdoc"]) and "--<b>" not in attributes["srcdoc"]


def test_saving_replaces_only_its_own_files(shop, tmp_path):
    for _ in range(2):
        shop[1].save(tmp_path / "out")
    assert Result(tmp_path / "out").damage() is None
    (tmp_path / "out/rules.sql").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        shop[1].save(tmp_path / "out")


def test_memory_is_freed_with_the_result_and_after_an_error():
    gc.collect()
    before = set(memory._FILES)
    result = dendroflow.cluster(pa.table(groups()), k=2)
    assert set(memory._FILES) > before
    del result
    with pytest.raises(InputError, match="no column 'churn'"):
        dendroflow.cluster(groups(), outcomes="churn")
    gc.collect()
    assert set(memory._FILES) == before


def test_an_outcome_gives_the_labels_of_the_table_without_it(shared_data, monkeypatch):
    """So few rows are sampled that the choice of them matters."""
    monkeypatch.setattr(raw_rows, "_SAMPLE_CELLS", 9500)
    monkeypatch.setattr(raw_rows, "_LEAST_SAMPLE", 100)
    telco = pd.read_csv(shared_data / "business/telco.csv", nrows=800)
    marked = dendroflow.cluster(telco, k=4, outcomes="CHURN", sample=300)
    assert (
        marked.labels() == dendroflow.cluster(telco.drop(columns="churn"), k=4, sample=300).labels()
    )
    rates = (telco.churn == "Yes").groupby(marked.labels()["cluster"].to_numpy()).mean()
    assert marked.outcomes()["value"].to_pylist() == pytest.approx(rates.tolist())
    shown = Page(marked.read_text("report.html")).tables["outcome-1"]
    assert [row[1] for row in shown[1:-1]] == [f"{each:.1%}" for each in rates]


def test_frames_as_analysts_have_them_become_plain_tables():
    frame = pd.DataFrame({0: [1, "n/a", None], "month": pd.period_range("2025-01", periods=3)})
    assert as_table(frame).to_pydict() == {
        "0": ["1", "n/a", None],
        "month": ["2025-01-01", "2025-01-02", "2025-01-03"],
    }
    recency = pd.DataFrame({"since": pd.to_timedelta([36, None], "h")})
    assert as_table(recency)["since"].to_pylist() == [1.5, None]
    grouped = groups().groupby("id").agg({"x": ["min", "max"]})
    assert (as_table(grouped).column_names, index_id(grouped)) == (["id", "x.min", "x.max"], "id")
    assert index_id(groups()[::2]) is None
    stream = pa.table({"word": pa.array(["a"], pa.string_view())}).to_reader()
    assert as_table(stream).schema.types == [pa.string()]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        ("customers.csv", {}, "not a str"),
        (groups()[:0], {}, "no rows"),
        (groups()[["x", "x"]], {}, "two columns"),
        (groups(), {"k": range(2, 9, 2)}, "k: "),
        (groups(), {"destination": "duckdb"}, "destination: "),
        (groups(), {"outcomes": "x", "use": ["X", "y"]}, "both outcome and preparation.use"),
    ],
)
def test_bad_arguments_are_named(frame, settings, message):
    with pytest.raises(InputError, match=message):
        dendroflow.cluster(frame, **settings)
