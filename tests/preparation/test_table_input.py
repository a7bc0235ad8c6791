import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

import dendroflow
from dendroflow.errors import InputError
from dendroflow.preparation import table_input
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import read_plan
from dendroflow.preparation.raw_rows import SAMPLE_ROWS
from dendroflow.preparation.settings import TableInput
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_columns, read_part, read_points
from dendroflow.storage.inputs import read_ids, read_places, read_profile, rejects_file
from dendroflow.storage.runs import RunFolder

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "id": [f"{n:04d}" for n in range(60)],
        "spend": RNG.lognormal(7, 1, 60).round(2),
        "age": RNG.integers(18, 80, 60),
        "plan": RNG.choice(["gold", "basic"], 60),
    }
)


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "run")


def run(folder, path, plan=None, **settings):
    config = TableInput.parse({"source": str(path)} | settings)
    fitted, _ = table_input.ingest(config, folder, plan)
    return table_input.featurize(folder, plan or fitted)


def saved(tmp_path, frame, tail="", **options):
    (tmp_path / "t.csv").write_text(frame.to_csv(index=False, **options) + tail)
    return tmp_path / "t.csv"


def test_every_row_has_features_or_a_reason(tmp_path, folder):
    tail = "NA,5,30,gold\n0061,lots,30,gold\n,5,30,gold\n0063,?,,\n0001,5,,gold\nTotal,99999,999,\n"
    path = saved(tmp_path, PEOPLE, tail)
    dataset = run(folder, path)
    assert read_ids(folder, dataset).to_pylist() == [*PEOPLE["id"], "NA", "0001"]
    assert read_places(folder, dataset).tolist() == [*range(61), 64]
    assert [[*row.values()] for row in read_columns(folder, rejects_file()).to_pylist()] == [
        ["0061", 62, "column 'spend' holds 'lots', which is not a number"],
        [None, 63, "it has no ID"],
        ["0063", 64, "it has no value in any column that is clustered"],
        ["Total", 66, "it is a row of totals"],
    ]
    profile = read_profile(folder)
    assert profile.fingerprint == hashlib.sha256(path.read_bytes()).hexdigest()
    assert profile.columns == {"id": "number", "spend": "number", "age": "number", "plan": "text"}
    assert (profile.rows, profile.missing["age"]) == (66, 2 / 66)
    assert (profile.duplicate_ids, profile.duplicate_examples) == (1, ["0001"])


def test_an_empty_row_counts_only_where_rows_are_known_by_number(tmp_path, folder):
    (tmp_path / "t.csv").write_text("x,y\n,\n1.5,2\n\n  \n,\n3.5,1\n,\n")
    assert read_ids(folder, run(folder, tmp_path / "t.csv")).to_pylist() == [2, 4]
    assert read_columns(folder, rejects_file())["id"].to_pylist() == [1, 3]
    assert read_ids(folder, run(folder, tmp_path / "t.csv", id="y")).to_pylist() == ["2", "1"]
    assert (read_profile(folder).rows, len(read_columns(folder, rejects_file()))) == (2, 0)


def test_each_format_and_spelling_gives_the_same_features(tmp_path, folder):
    expected = read_points(folder, run(folder, saved(tmp_path, PEOPLE)))
    plan = read_plan(folder)
    PEOPLE.to_parquet(tmp_path / "t.parquet")
    PEOPLE.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    PEOPLE.to_excel(tmp_path / "t.xlsx", index=False, engine="xlsxwriter")
    saved(tmp_path, PEOPLE.iloc[:, ::-1], sep=";", decimal=",")
    for name in "t.parquet", "t.jsonl", "t.xlsx", "t.csv":
        for given in None, plan:
            dataset = run(folder, tmp_path / name, given)
            np.testing.assert_array_equal(read_points(folder, dataset), expected)
            assert read_ids(folder, dataset).to_pylist() == PEOPLE["id"].tolist()
    one_row = run(folder, saved(tmp_path, PEOPLE[7:8]), plan)
    np.testing.assert_array_equal(read_points(folder, one_row), expected[7:8])


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"store_id": np.arange(60) % 20, "Order ID": np.arange(60) * 977}, "Order ID"),
        ({"customer": RNG.permutation(60)}, "customer"),
        ({"mail": [f"{n}@example.org" for n in range(60)]}, "mail"),
        ({"": np.arange(60)}, None),
        ({"customer_id": np.arange(60) // 2}, None),
    ],
)
def test_the_id_column_is_found_or_rows_are_numbered(tmp_path, folder, columns, expected):
    table = pd.concat([pd.DataFrame(columns), PEOPLE.drop(columns="id")], axis=1)
    dataset = run(folder, saved(tmp_path, table))
    assert read_profile(folder).id_column == expected
    ids = table[expected].astype(str).tolist() if expected else list(range(1, 61))
    assert read_ids(folder, dataset).to_pylist() == ids
    assert not {*columns, "column_1"} - {"store_id"} & {*read_plan(folder).used}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("a,b\n", {}, "The input is empty"),
        ("a,b\n1,x\n1,x\n", {}, "No column is left to cluster .'a': constant, 'b': constant"),
        ("a,b\n1,2\n", {"id": "c"}, "id: there is no column 'c'. The columns are 'a', 'b'"),
        ("a,b\n,2\n,3\n1,x\n", {"id": "a"}, "Every row was rejected"),
    ],
)
def test_useless_input_is_refused(tmp_path, folder, text, settings, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run(folder, tmp_path / "t.csv", **settings)


def test_columns_of_any_parquet_type_are_used_or_left_out(tmp_path, folder):
    x = RNG.normal(size=60)
    columns = {
        "tags": pa.array([[("a", 1)]] * 60, pa.map_(pa.string(), pa.int8())),
        "blob": [RNG.bytes(4) for _ in x],
        "seen": pd.date_range("2026", periods=60, tz="Europe/Paris"),
        "key": pa.array([RNG.bytes(16) for _ in x], pa.uuid()),
        "at": [{"x": each} for each in x],
        "half": x.astype(np.float16),
        "paid": pa.array(x.round(2)).cast(pa.decimal128(8, 2)),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    run(folder, tmp_path / "t.parquet")
    plan = read_plan(folder)
    assert (plan.id_column, plan.used) == ("key", ["at.x", "half", "paid"])


def test_a_large_tables_plan_does_not_depend_on_the_order_of_its_rows(tmp_path, folder):
    rows = 2 * BLOCK_ROWS + 10
    values = np.where(np.arange(rows) % 4, RNG.normal(size=rows), 9)
    values[5] = np.inf
    plans = []
    for order in RNG.permutation(rows), np.arange(rows):
        pq.write_table(pa.table({"x": values[order]}), tmp_path / "t.parquet")
        dataset = run(folder, tmp_path / "t.parquet")
        plans.append(read_plan(folder))
    assert plans[0].columns == plans[1].columns
    assert plans[0].rows_used == pytest.approx(SAMPLE_ROWS, abs=1)
    assert plans[0].columns[0].centre == pytest.approx(9 / 4, abs=0.02)
    sizes = [len(read_part(folder, dataset, part)) for part in parts_of(folder, dataset)]
    assert sizes == [BLOCK_ROWS, BLOCK_ROWS, 9]
    assert read_places(folder, dataset).tolist() == [*range(5), *range(6, rows)]


def test_a_catalog_table_and_map_in_arrow_agree_with_a_file(spark, tmp_path, folder):
    people = PEOPLE.rename(columns={"age": "age.years"})
    expected = read_points(folder, run(folder, saved(tmp_path, people)))
    frame = spark.createDataFrame(pa.Table.from_pandas(people))
    frame.createOrReplaceTempView("people")
    (dataset,) = table_input.run(TableInput.parse({"source": {"table": "people"}}), folder).datasets
    np.testing.assert_array_equal(read_points(folder, dataset), expected)
    assert read_ids(folder, dataset).to_pylist() == PEOPLE["id"].tolist()
    plan, names = read_plan(folder), list(people.columns)

    def first_feature(batches):
        for batch in batches:
            yield pa.record_batch({"x": apply_plan(plan, batch.rename_columns(names)).points[:, 0]})

    mapped = frame.toDF(*"abcd").mapInArrow(first_feature, "x double").toArrow()
    np.testing.assert_array_equal(mapped["x"], expected[:, 0])
    with pytest.raises(InputError, match="The table nobody cannot be read"):
        table_input.run(TableInput.parse({"source": {"table": "nobody"}}), folder)


def test_penguins_measurements_give_their_species(shared_data, folder):
    path = shared_data / "tables/penguins.csv"
    penguins = pd.read_csv(path)
    dataset = run(folder, path, preparation={"use": list(penguins.columns[2:6])})
    labels = dendroflow.choose_k(read_points(folder, dataset), 3, resamples=0).labels
    assert dataset.rows == 342
    assert adjusted_rand_score(penguins["species"][read_places(folder, dataset)], labels) >= 0.85


@pytest.mark.parametrize(
    ("name", "rows", "columns", "id_column"),
    [
        ("tables/wholesale-customers.csv", 440, 9, "Customer ID"),
        ("tables/winequality-red.csv", 1599, 12, None),
        ("large/ad.data.gz", 3279, 1559, None),
    ],
)
def test_public_tables_need_no_settings(shared_data, folder, name, rows, columns, id_column):
    dataset, plan = run(folder, shared_data / name), read_plan(folder)
    assert (dataset.rows, plan.id_column) == (rows, id_column)
    assert len(plan.used) == columns - bool(id_column)


def test_the_content_hash_follows_the_rows_alone(tmp_path, folder):
    def digest(frame, name):
        frame.to_csv(tmp_path / name, index=False)
        run(folder, tmp_path / name)
        return read_profile(folder).content_hash

    same = digest(PEOPLE, "a.csv")
    assert digest(PEOPLE.iloc[::-1, ::-1], "b.csv.gz") == same
    assert digest(PEOPLE.assign(age=np.roll(PEOPLE["age"], 1)), "a.csv") != same
    assert digest(PEOPLE.rename(columns={"age": "aged"}), "a.csv") != same
    assert digest(PEOPLE[1:], "a.csv") != same
