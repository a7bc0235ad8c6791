import csv
from functools import partial

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans

from dendroflow.pipelines.table.records import fit_folder
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.fit import fit_plan
from dendroflow.preparation.settings import Preparation
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.rules.fit import _split, fit_rules, ids_of_usual_rows, rules_of_run
from dendroflow.publishing.rules.records import RuleList
from dendroflow.publishing.rules.thresholds import roundest
from dendroflow.storage.inputs import stored_rows
from dendroflow.storage.runs import RunFolder
from dendroflow.warehouse.database import quoted
from tests.pipelines.table.support import groups, planned, until_publishing

HOSTILE = 'a"; -- */\n\\'


def fitted(rows, clusters, settings=None, **options):
    plan = fit_plan(rows, Preparation.parse(settings or {}))
    return fit_rules(rows, plan, np.asarray(clusters), **options)


def in_duckdb(rules, rows):
    return [each for (each,) in duckdb.from_arrow(rows).select(rules.sql).fetchall()]


def from_csv(rules, rows, file):
    """DuckDB chooses the types."""
    with file.open("w", newline="") as out:
        writer = csv.writer(out, lineterminator="\n")
        writer.writerows([rows.column_names, *zip(*rows.to_pydict().values(), strict=True)])
    table = duckdb.read_csv(file, header=True, sep=",", quotechar='"', escapechar='"')
    return in_duckdb(rules, table.to_arrow_table())


@pytest.fixture
def in_postgres(postgres):
    def run(rules, rows, kind="text"):
        kinds = {
            name: kind if name == rows.column_names[0] else "text" for name in rows.column_names
        }
        with psycopg.connect(postgres.replace("+psycopg", "") + "/postgres") as connection:
            columns = ", ".join(f"{quoted(name)} {each}" for name, each in kinds.items())
            connection.execute(f"CREATE TEMP TABLE t ({columns})")
            with connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in zip(*rows.to_pydict().values(), strict=True):
                    copy.write_row(row)
            connection.execute("SET standard_conforming_strings = off")
            return [each for (each,) in connection.execute(f"SELECT {rules.sql} FROM t")]

    return run


def two_groups(first, second, name="c"):
    """Each cell twenty times, beside a column of noise."""
    cells = [*first * 20, *second * 20]
    noise = np.random.default_rng(0).normal(size=len(cells)).round(2)
    clusters = [3] * 20 * len(first) + [8] * 20 * len(second)
    return pa.table({name: pa.array(cells, from_pandas=False), "noise": noise}), clusters


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        (["Yes", "yes", "YES"], ["No", "no"], ["boolean"]),
        (["Y"], ["N", None], ["boolean"]),
        ([True], [False, None], ["boolean"]),
        (["1"], ["0", None], ["boolean", "integer", "numeric"]),
        (["1.0"], ["0.0"], ["float8", "numeric"]),
        (["Rent", " rent ", "RENT.", "ÖKO", "öko"], ["own", "Other", None, "N/A"], []),
        (["low", "Medium"], ["high", "very high", None], []),
        (["agree", "Strongly agree", None], ["disagree", "neutral", "strongly disagree"], []),
        ([*map(str, range(20, 40))], [*map(str, range(50, 70)), "-999"], ["integer"]),
        (["NA", "EU"], ["Asia", "Africa"], []),
        (["it's", "back\\", "two\nlines", "*/ --"], ["');", "\\'", '"', "$1 %s"], []),
        (["1", "2.5", "3", "4", None], ["70", "80", "90.5", "1e2"], ["float8", "numeric"]),
        (["1", "2.5", "3", "4"], ["70", "80", "NA", "90", "?", " ", "nan"], []),
        ([1.0, 2.5, 3.0, 4.0, np.nan], [70.0, 80.0, 90.5], ["float8", "real"]),
        (["$1", "$2.50", "($3,000)", "$4"], ["$7,000", "$8,000.50", "$900"], []),
        (["1,5", "2,5", "3,25", "4"], ["7.000,5", "80,5", "1.234"], []),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_the_sql_reads_a_column_however_it_is_loaded(first, second, kinds, in_postgres, tmp_path):
    rows, clusters = two_groups(first, second, HOSTILE)
    rules = fitted(rows, clusters, {"use": [HOSTILE, "noise"]})
    assert rules.agreement == 1
    assert in_duckdb(rules, rows) == clusters
    assert from_csv(rules, rows, tmp_path / "t.csv") == clusters
    for kind in "text", *kinds:
        assert in_postgres(rules, rows, kind) == clusters


def test_decimal_commas_may_be_loaded_as_numbers(in_postgres):
    rules = fitted(*two_groups(["1,5", "2,5", "3,25", "4"], ["7.000,5", "80,5", "1.234"]))
    typed, clusters = two_groups([1.5, 3.255], [80.5])
    assert in_duckdb(rules, typed) == in_postgres(rules, typed, "numeric") == clusters


def test_numbers_that_mean_missing_are_missing(in_postgres):
    rows, clusters = two_groups([1, 2, 3, 4], [70, 80, 90, -999, None])
    rules = fitted(rows, clusters, {"missing_words": ["-999"]})
    assert any(rule.text.endswith(" or missing)") for rule in rules.of_cluster(8))
    assert in_duckdb(rules, rows) == in_postgres(rules, rows, "integer") == clusters


def test_codes_and_dates_keep_their_meaning_once_typed(in_postgres, tmp_path):
    rows, clusters = two_groups(["007", "1.50"], ["2.0", "12"])
    rules = fitted(rows, clusters, {"categories": ["c"]})
    assert from_csv(rules, rows, tmp_path / "t.csv") == clusters
    assert in_postgres(rules, rows, "float8") == in_postgres(rules, rows, "numeric") == clusters
    rows, clusters = two_groups(*([f"{year}-03-0{day}" for day in (1, 2)] for year in (2020, 2024)))
    rules = fitted(rows, clusters, {"numbers": ["c"]})
    assert rules.of_cluster(3)[0].text.startswith("c ≤ 202")
    assert from_csv(rules, rows, tmp_path / "t.csv") == clusters
    assert in_postgres(rules, rows, "timestamp") == clusters


def test_rules_read_as_people_would_write_them():
    random = np.random.default_rng(0)
    balance = random.uniform(0, 1000, 3000).round(2)
    purchases = random.integers(0, 2, 3000) * random.integers(1, 900, 3000)
    home = random.choice(["Rent", "Owner", "Parents", "Other"], 3000)
    is_idle, rents = (balance <= 650) & (purchases == 0), np.isin(home, ["Rent", "Parents"])
    rows = pa.table({"balance": balance, "purchases": purchases, "home": home})
    rules = fitted(rows, np.select([is_idle, rents], [0, 1], 2))
    assert [each.text for each in rules.of_cluster(0)] == ["balance ≤ 650 and purchases = 0"]
    assert "It agrees with the labels on 100.0% of 59" in rules.sql
    assert RuleList.model_validate_json(rules.model_dump_json()) == rules


def test_a_questionnaires_related_ratings_are_summed(in_postgres):
    random = np.random.default_rng(0)
    trait = random.normal(size=2000)
    a, b, c = (
        np.clip(3 + sign * trait + random.normal(size=2000), 1, 5).round() for sign in (1, 1, -1)
    )
    rows = pa.table({"a": a, "b": b, "c": c, "d": random.integers(1, 6, 2000)})
    rules = fitted(rows, clusters := (a + b - c > 3).astype(int))
    assert [each.text for each in rules.of_cluster(1)] == ["a + b − c > 3"]
    assert in_duckdb(rules, rows) == in_postgres(rules, rows) == clusters.tolist()


def test_the_figures_come_from_rows_that_were_not_fitted():
    random = np.random.default_rng(0)
    rows = pa.table({f"x{at}": random.normal(size=300) for at in range(60)})
    clusters = random.integers(0, 3, 300)
    rules = fitted(rows, clusters)
    assert rules.agreement < 0.5 < np.mean(in_duckdb(rules, rows) == clusters)


def test_the_telling_columns_of_a_wide_table_are_found():
    points = np.random.default_rng(0).normal(size=(1000, 100))
    clusters = np.select([points[:, 97] > 1, points[:, 55] > 0], [0, 1], 2)
    assert (
        fitted(pa.table({f"x{at}": points[:, at] for at in range(100)}), clusters).agreement > 0.97
    )


@pytest.mark.parametrize("clusters", [[5] * 30, [0, 1, 1]])
def test_one_cluster_or_three_rows_still_give_sql(clusters, in_postgres):
    rows = pa.table({"x": np.arange(len(clusters)) ** 2 * 1.5})
    rules = fitted(rows, clusters)
    assert in_duckdb(rules, rows) == in_postgres(rules, rows) == clusters


@pytest.mark.parametrize("name", ["loans", "telco", "survey", "mall"])
def test_on_real_tables_each_figure_is_what_the_sql_gives(name, shared_data, in_postgres):
    file = shared_data / "business" / f"{name}.csv"
    rows = duckdb.read_csv(file, all_varchar=True).to_arrow_table()
    plan = fit_plan(rows, Preparation())
    clusters = KMeans(5, random_state=0).fit_predict(apply_plan(plan, rows).points)
    rules, tested = fit_rules(rows, plan, clusters), _split(clusters, 0)[1]
    typed = duckdb.read_csv(file).to_arrow_table()
    given = np.array(in_duckdb(rules, typed))
    assert given.tolist() == in_postgres(rules, rows)
    assert rules.agreement == pytest.approx(np.mean((given == clusters)[tested]), abs=1e-4)
    assert rules.agreement > 0.6
    for rule in rules.rules:
        alone = RuleList(**dict(rules) | {"rules": [rule], "default": -1})
        meets = np.array(in_duckdb(alone, typed))[tested] >= 0
        is_own = clusters[tested] == rule.cluster
        assert rule.matched_rows == meets.sum()
        assert rule.coverage == pytest.approx(meets[is_own].mean(), abs=1e-4)
        assert not meets.any() or rule.precision == pytest.approx(is_own[meets].mean(), abs=1e-4)


def test_mixed_rows_bring_the_rules_nearer_to_the_model():
    def label(rows):
        return (sum(map(np.asarray, rows.columns)) > 0).astype(int)

    points = np.random.default_rng(0).normal(size=(5, 5100))
    table = pa.table(dict(zip("abcde", points, strict=True)))
    few, fit = table[5000:], partial(fitted, table[5000:])
    plain, mixed = (
        np.mean(in_duckdb(fit(label(few), label=each), table) == label(table))
        for each in (None, label)
    )
    assert mixed > plain + 0.02


def test_a_runs_sql_reads_the_cells_of_rejected_rows_too(tmp_path):
    table = groups().astype(str)
    table.loc[0, list("xyz")] = "oops"
    until_publishing(planned(tmp_path, table, 0), "run")
    folder = RunFolder.of("dag", "run")
    model, rows = TableModel.load(fit_folder(folder)), pa.table(table)
    clusters = model.assign(rows)["cluster"][1:].to_numpy()
    assert np.mean(ids_of_usual_rows(model, rows)[1:] == clusters) > 0.98
    rules = rules_of_run(LabelledRows.load(stored_rows(folder)), model)
    assert from_csv(rules, rows, tmp_path / "t.csv") == [rules.default, *clusters]
    assert sum(len(rule.conditions) for rule in rules.rules) <= 5


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(631, 668, 650), (3, 4, 3), (-2, 7, 0), (0.1234, 0.1391, 0.13), (-77, -52, -60), (9, 11, 10)],
)
def test_a_threshold_has_the_fewest_digits(low, high, expected):
    assert roundest(low, high) == expected
