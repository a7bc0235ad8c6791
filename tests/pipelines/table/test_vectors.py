"""Tables with a column of vectors, night after night."""

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

import dendroflow
from dendroflow.errors import InputError
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.sources.settings import SOURCE_URL
from tests.pipelines.table.support import day, events, ids_by_group, labels


def table_of(groups="abc", rows=40, length=150, seed=0):
    """A row is the same whichever other rows are asked for. Its length says nothing."""
    ids, vectors = [], []
    for group in groups:
        rng = np.random.default_rng([seed, ord(group)])
        centre, noise = rng.normal(size=length), rng.normal(size=(rows, length))
        ids += [f"{group}{row:03d}" for row in range(rows)]
        vectors += ((centre + noise) * np.exp(noise[:, :1])).round(4).tolist()
    return pd.DataFrame({"id": ids, "embedding": vectors})


def ari(result):
    found = labels(result)
    return adjusted_rand_score(found.index.str[0], found)


def from_source(source):
    config = TableConfig.parse({"source": source})
    return run_night(plan_night(config, None, day(0), Switches.parse({}))).result


def test_every_source_gives_the_same_clusters(tmp_path, blank_reports, postgres, monkeypatch):
    table = table_of(rows=15, length=64)
    fixed = pa.array(table.embedding, pa.list_(pa.float32(), 64))
    pq.write_table(pa.table({"id": table.id, "embedding": fixed}), tmp_path / "fixed.parquet")
    table.to_json(tmp_path / "lines.jsonl", orient="records", lines=True)
    table.assign(embedding=table.embedding.map(np.array)).to_csv(tmp_path / "a.csv", index=False)
    table.to_csv(tmp_path / "b.csv", sep=";", index=False)
    url = postgres.replace("+psycopg", "") + "/postgres"
    with psycopg.connect(url) as database:
        database.execute("CREATE TABLE embedded (id text, embedding real[])")
        database.cursor().executemany("INSERT INTO embedded VALUES (%s, %s)", table.values.tolist())
    monkeypatch.setenv(SOURCE_URL, url)
    files = [str(tmp_path / name) for name in ("fixed.parquet", "lines.jsonl", "a.csv", "b.csv")]
    for source in [*files, {"query": "SELECT * FROM embedded"}]:
        assert ari(from_source(source)) == 1


def test_the_range_goes_past_twenty_unless_one_is_given(night):
    table = table_of("abcdefghijklmnopqrstuvwxyz", rows=12, length=64)
    assert ari(night(table, 0, k="auto")) == 1
    assert len(night(table, 1, k="2..20").manifest.clusters) <= 20


def test_faulty_vectors_are_rejected_and_no_rule_reads_the_others():
    table = table_of()
    table.embedding = [None, [], [0.0] * 150, [1.0], [np.inf] * 150, *table.embedding[5:]]
    result = dendroflow.cluster(table)
    assert ari(result) == 1
    assert result.rejects()["reason"].to_pylist()[2:4] == [
        "column 'embedding' holds a vector of zeros",
        "column 'embedding' holds a vector of length 1, not 150",
    ]
    assert result.model.assign(table)["cluster"].to_pylist() == [None] * 5 + labels(result).tolist()
    assert duckdb.sql(f"SELECT {result.read_text('rules.sql')}").fetchall() == [(None,)]
    assert result.explain("b001").reasons[0].column == "embedding"
    assert "reduced to 115 axes" in result.read_text("report.html")


def test_lists_of_many_lengths_are_no_vectors():
    with pytest.raises(InputError, match="'basket' is left out: its lists have from 1 to 30 num"):
        dendroflow.cluster({"basket": [list(range(length)) for length in range(1, 31)]})


def test_unrelated_columns_do_not_drown_it_and_a_telling_one_counts(night):
    table, rng = table_of(rows=80), np.random.default_rng(0)
    table = table.assign(age=rng.normal(size=240), spend=rng.lognormal(size=240))
    assert ari(night(table, 0, k="auto")) == 1
    table = table.drop(columns="spend").assign(age=table.age + 12 * (np.arange(240) % 2))
    assert len(night(table, 0, name="other", k="auto").manifest.clusters) == 6


def test_subjects_of_topics_give_two_levels():
    table, rng = table_of("abcdefghi", rows=20), np.random.default_rng(0)
    subjects = np.arange(180) // 60
    vectors = np.array(table.embedding.tolist())
    vectors = vectors / vectors.std(axis=1, keepdims=True) + rng.normal(size=(3, 150))[subjects]
    found = dendroflow.cluster(table.assign(embedding=list(vectors))).labels()
    assert adjusted_rand_score(subjects, found["level_1"]) > 0.8
    assert adjusted_rand_score(table.id.str[0], found["level_2"]) == 1


def test_ids_last_and_a_new_group_is_born(night):
    first = night(table_of("abcd"), 0)
    grown = night(pd.concat([table_of("a", rows=90), table_of("bcd", rows=42)]), 1)
    assert ids_by_group(grown) == ids_by_group(first) and events(grown) == []
    later = night(pd.concat([table_of("a", rows=90), table_of("bcde", rows=42)]), 2)
    assert ids_by_group(later) == ids_by_group(first) | {"e": 4}
    assert events(later) == [("birth", [], [4])]


def test_gates_stop_another_encoder_and_a_default_vector(night):
    table = table_of(rows=150, length=400)
    night(table, 0)
    filled = table.assign(embedding=[*table.embedding[:300], *[[1.0] * 400] * 150])
    for broken, words in [
        (table_of(rows=150, length=400, seed=1), "recoded.*unlike the fitted ones"),
        (filled, "spike.*holds one vector in 33% of the rows"),
        (longer := table_of(rows=150, length=60), "schema_change.*from 400 to 60 numbers"),
    ]:
        with pytest.raises(InputError, match=words):
            night(broken, 1)
    assert ari(night(longer, 1, accept=True)) == 1
