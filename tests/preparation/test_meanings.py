"""A value means the same, however a source writes it."""

import itertools
import json
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.column_profiles import profile_columns
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.settings import Preparation, TableInput
from dendroflow.preparation.table_input import featurize, ingest
from dendroflow.sources.tables import read_table
from dendroflow.storage.arrays import read_points
from dendroflow.storage.inputs import read_ids
from dendroflow.storage.runs import RunFolder

N = 60
RNG = np.random.default_rng(0)
X = RNG.normal(50, 5, N).round(2)
IS_TRUE = np.arange(N) % 3 == 0
TRUTHS = [(True, False), (1, 0), (1.0, 0.0), ("Yes", "no"), ("Y", "N"), ("t", "f"), ("1", "0")]


@pytest.fixture
def ingested(tmp_path):
    folder = RunFolder(tmp_path / "run")

    def ingested(columns, suffix="csv", earlier=None, **settings):
        """The plan, the profile, and the features under the earlier plan if there is one."""
        frame, path = pd.DataFrame(columns), tmp_path / f"t.{suffix}"
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            writers = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}
            writers[suffix](path, index=False)
        config = TableInput.parse({"source": str(path), "preparation": settings})
        plan, profile = ingest(config, folder, earlier)
        return plan, profile, read_points(folder, featurize(folder, earlier or plan))

    return ingested


def flags(pair):
    return {"x": X, "flag": np.where(IS_TRUE, *pair), "never": [pair[1]] * N}


def as_format_1(plan):
    stored = plan.model_dump(mode="json") | {"format": 1}
    for column in stored["columns"]:
        for key in "truth_kind", "missing_words":
            column.pop(key, None)
        column.get("spelling", {}).pop("is_truth", None)
    return Plan.model_validate_json(json.dumps(stored))


@pytest.mark.parametrize("fitted", TRUTHS[:2] + TRUTHS[4:5])
def test_truth_values_in_any_spelling_give_the_same_features_and_kinds(ingested, fitted):
    plan, profile, expected = ingested(flags(fitted))
    for later, suffix in zip(TRUTHS, itertools.cycle(["parquet", "csv"])):
        refit, tonight, points = ingested(flags(later), suffix, plan)
        np.testing.assert_array_equal(points, expected)
        assert tonight.columns == profile.columns
        for each in plan, as_format_1(plan):
            np.testing.assert_array_equal(apply_plan(each, pa.table(flags(later))).points, expected)
        refitted = [apply_plan(refit, pa.table(flags(each))).points for each in (later, fitted)]
        np.testing.assert_array_equal(*refitted)
    assert ingested(flags(fitted), earlier=refit)[1].columns == profile.columns


def test_two_spellings_of_truth_in_a_column_are_one_but_codes_stay_apart(ingested):
    columns = {"flag": ["yes", "no", "True", "False", "yes"] * 12, "code": ["n", "f", "y"] * 20}
    assert ingested(columns)[0].feature_names == [
        *("code=f", "code=n", "code=y"),
        *("flag=yes", "flag=no"),
    ]


def test_typed_numbers_find_the_levels_that_text_wrote_with_commas(ingested):
    written = {"x": [f"{x}".replace(".", ",") for x in X], "size": ["1,50", "2,00", "07"] * 20}
    plan, _, expected = ingested(written, categories=["size"])
    typed = pa.table({"x": X, "size": [1.5, 2, 7] * 20})
    np.testing.assert_array_equal(apply_plan(plan, typed).points, expected)


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
@pytest.mark.parametrize("settings", [{}, {"decimal": ","}])
def test_a_typed_number_is_never_guessed_at(ingested, suffix, settings):
    columns = {"kg": [13.324, 14.324, 950] * 20, "written": ["3,5", "4,5", "5,5"] * 20}
    plan = ingested(columns, suffix, **settings)[0]
    assert [each.fill for each in plan.features] == [14.324, 4.5]
    assert ingested({"kg": columns["kg"]}, suffix, **settings)[0].features[0].fill == 14.324


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
@pytest.mark.parametrize("typed_rows", [3, 50])
def test_typed_numbers_among_decimal_commas_keep_their_values(ingested, suffix, typed_rows):
    values = [1.234, 4.5, -0.00002, *(each / 8 for each in range(N - 4)), 1234]
    written = [f"{each}".replace(".", ",") for each in values[typed_rows:-1]]
    plan, _, expected = ingested({"kg": values}, suffix)
    mixed = {"kg": [*values[:typed_rows], *written, "1.234"]}
    np.testing.assert_array_equal(ingested(mixed, suffix, plan)[2], expected)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_na_and_none_are_values_among_words_but_not_among_numbers(ingested, suffix):
    columns = {
        "region": ["EU"] * 38 + ["APAC"] * 20 + ["NA"] * 2,
        "plan": ["None", "gold", "basic"] * 20,
        "x": [*map(str, X[:-3]), "NA", "None", "NA"],
    }
    plan, profile, points = ingested(columns, suffix)
    assert {"region=na", "plan=none", "x"} <= {*plan.feature_names}
    assert (profile.missing, len(points)) == ({"region": 0, "plan": 0, "x": 0.05}, N)
    assert ingested(columns, suffix, missing_words=["NA"])[1].missing["region"] == 2 / N


def test_a_typed_source_says_itself_what_is_null_and_the_next_night_agrees(ingested):
    columns = {"x": X, "sign": ["+", "-", "N/A", None] * 15}
    plan, profile, _ = ingested(columns, "parquet")
    assert profile.missing["sign"] == ingested(columns, "csv", plan)[1].missing["sign"] == 0.25
    assert ingested(columns, "csv")[1].missing["sign"] == 0.75


def test_a_plan_of_format_1_reads_words_as_it_was_fitted():
    region = {"role": "category", "name": "region", "levels": {"eu": 0.5, "us": 0.5}, "fill": "eu"}
    paid = {"role": "category", "name": "paid", "levels": {"yes": 0.5, "no": 0.5}, "fill": "no"}
    stored = {"format": 1, "rows_used": 9, "columns": [region, paid | {"others": 1}]}
    points = apply_plan(Plan.model_validate(stored), pa.table({"region": ["NA"], "paid": ["y"]}))[0]
    assert (points + 0.5).tolist() == [[0, 0, 1, 0]]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_vectors_are_neither_numbers_nor_a_category(ingested, suffix):
    columns = {"embedding": RNG.normal(size=(N, 4)).tolist()}
    for key in "numbers", "categories":
        with pytest.raises(InputError, match="'embedding' holds lists"):
            ingested(columns, suffix, **{key: ["embedding"]})


@pytest.mark.parametrize(
    ("names", "id_column"),
    [
        ([f"Car {n}" for n in range(N)], "row.names"),
        (range(5, 5 * N + 1, 5), "row.names"),
        (range(1, N + 1), None),
    ],
)
def test_rs_row_names_are_the_ids(tmp_path, names, id_column):
    rows = [f'"{name}" {x}\n' for name, x in zip(names, X, strict=True)]
    (tmp_path / "t.txt").write_text("".join(['"x"\n', *rows]))
    folder = RunFolder(tmp_path / "run")
    plan, profile = ingest(TableInput.parse({"source": str(tmp_path / "t.txt")}), folder)
    ids = read_ids(folder, featurize(folder, plan)).to_pylist()
    assert (plan.used, profile.id_column) == (["x"], id_column)
    assert [*map(str, ids)] == [*map(str, names)]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl"])
def test_a_folder_may_mix_typed_decimals_and_decimal_commas(suffix, tmp_path):
    typed = pd.DataFrame({"x": [1.234, 12.5, 0.25, 7.0], "y": [1, 2, 3, 4]})
    writers = {
        "parquet": typed.to_parquet,
        "xlsx": partial(typed.to_excel, index=False),
        "jsonl": partial(typed.to_json, orient="records", lines=True),
    }
    (folder := tmp_path / "in").mkdir()
    writers[suffix](folder / f"a.{suffix}")
    (folder / "b.csv").write_text("x;y\n2,5;5\n1.234,5;6\n")
    rows = read_table(str(folder))
    x, _ = profile_columns(rows, Preparation())
    assert x.parsed.values.tolist() == [1.234, 12.5, 0.25, 7, 2.5, 1234.5]
