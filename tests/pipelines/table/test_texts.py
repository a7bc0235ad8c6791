"""Tables of text, with a real sentence encoder from the hub."""

import json
import sqlite3
import stat
from itertools import product
from pathlib import Path
from unittest.mock import Mock

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from huggingface_hub import errors, hf_hub_download
from sklearn.metrics import adjusted_rand_score

import dendroflow
from dendroflow.cli import main
from dendroflow.errors import InputError
from dendroflow.home import inside_data_folders
from dendroflow.pipelines.table.form import TableForm
from dendroflow.preparation import text_cache, text_models
from dendroflow.preparation.settings import TEXT_MODEL
from tests.pipelines.table.support import events, ids_by_group, labels
from tests.support import missing

SUBJECTS = {
    "a": ("pizza", ["cheese", "crust", "oven", "sauce", "dough"]),
    "b": ("football", ["goal", "referee", "league", "striker", "penalty"]),
    "c": ("mortgage", ["rate", "lender", "deposit", "loan", "payment"]),
}


def table_of(groups="abc", endings=("", " today", " again", " please")):
    rows = [
        (f"{group}{word}{ending.strip()}", f"{SUBJECTS[group][0]} {word} <b>{ending}")
        for group in groups
        for word, ending in product(SUBJECTS[group][1], endings)
    ]
    return pd.DataFrame(rows, columns=["id", "message"])


@pytest.fixture(scope="module")
def files():
    names = "onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"
    try:
        return {Path(name).name: Path(hf_hub_download(TEXT_MODEL, name)) for name in names}
    except errors.LocalEntryNotFoundError:
        missing(f"{TEXT_MODEL} cannot be downloaded")


@pytest.fixture
def quantised(files, tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    for name in "model_quantized.onnx", "tokenizer.json":
        (folder / name).write_bytes(files[name].read_bytes())
    return folder


@pytest.fixture
def embedded(files, monkeypatch):
    """The texts that the model has been given since the last call."""
    spy = Mock(wraps=text_models.encode)
    monkeypatch.setattr(text_models, "encode", spy)

    def since():
        texts = [text for call in spy.call_args_list for text in call.args[1]]
        spy.reset_mock()
        return sorted(texts)

    return since


def test_a_vector_depends_on_its_text_alone(quantised):
    texts = ["my card is lost", "the sky is blue", "where is my card", "long " * 5000]
    for name in TEXT_MODEL, str(quantised):
        model = text_models.find_model(name)
        together = text_models.encode(model, texts)
        assert (together == [text_models.encode(model, [text])[0] for text in texts]).all()
        assert together[0] @ together[2] > 0.6 > 0.2 > together[0] @ together[1]


def test_a_frame_is_described_by_words_and_nothing_is_stored(files, dendroflow_home, postgres):
    table = table_of()
    result = dendroflow.cluster(pd.concat([table, pd.DataFrame({"id": ["z"]})]), text="message")
    found = labels(result)
    assert adjusted_rand_score(found.index.str[0], found) == 1
    assert result.rejects()["reason"].to_pylist() == ["it has no text in 'message'"]
    pizza = found["acheese"]
    assert result.manifest.summaries[pizza].startswith("message: pizza, ")
    profile = result.profiles().to_pandas().set_index("cluster").loc[pizza]
    assert (profile.level, profile.value, profile.typical[:5]) == ("pizza", 1, "pizza")
    report, revision = result.read_text("report.html"), files["tokenizer.json"].parent.name
    assert "&lt;b&gt;" in report and "<b> " not in report and f"revision {revision}" in report
    assert result.explain("acheese").reasons[0].value == "pizza cheese <b>"
    new = result.model.assign({"message": ["a slice of pepperoni", "Quantum chromodynamics"]})
    assert new["cluster"][0].as_py() == pizza
    assert not dendroflow_home.exists()
    query = f"SELECT {result.read_text('rules.sql')} FROM (VALUES ('PIZZA?')) AS t(message)"
    with psycopg.connect(postgres.replace("+psycopg", "") + "/postgres") as database:
        assert database.execute(query).fetchall() == duckdb.sql(query).fetchall() == [(pizza,)]


def test_a_night_embeds_only_new_texts_and_keeps_its_ids(night, embedded, dendroflow_home):
    first = night(old := table_of(), 0, text="message")
    assert embedded() == sorted(old.message.str.strip())
    new = table_of(endings=[" now"])
    second = night(pd.concat([new, old]), 1, text="message")
    assert embedded() == sorted(new.message)
    assert ids_by_group(second) == ids_by_group(first) and events(second) == []
    cache = dendroflow_home / text_cache.FILE
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600 and b"pizza" not in cache.read_bytes()
    with pytest.raises(InputError, match="'message' holds one text in 100% of the rows"):
        night(old.assign(message="Service unavailable"), 2, text="message")


def test_the_cache_forgets_and_is_bounded_and_may_be_broken(embedded, monkeypatch, dendroflow_home):
    model, file = text_models.find_model(TEXT_MODEL), dendroflow_home / text_cache.FILE

    def stored_after(day, *texts):
        monkeypatch.setattr(text_cache, "_today", lambda: day)
        text_cache.vectors_of(list(texts), model, days=10)
        return sqlite3.connect(file).execute("SELECT count(*) FROM vectors").fetchone()[0]

    assert [stored_after(0, "a", "b"), stored_after(8, "a"), stored_after(16, "a")] == [2, 2, 1]
    assert embedded() == ["a", "b"]
    monkeypatch.setattr(text_cache, "MOST_BYTES", 1)
    assert stored_after(17, "c") == 1
    file.write_text("no database" * 100)
    assert np.linalg.norm(text_cache.vectors_of(["d"], model, 10)) == pytest.approx(1, abs=1e-2)


def test_the_commands_use_a_folders_model_and_refuse_a_changed_one(
    quantised, tmp_path, monkeypatch, capsys, blank_reports
):
    monkeypatch.chdir(tmp_path)
    table_of()[["message"]].to_csv("texts.csv", index=False)
    assert main(["cluster", "texts.csv"]) and "add --text message" in capsys.readouterr().err
    assert not main(["cluster", "texts.csv", "--text", "Message", "--text-model", "encoder"])
    model = json.loads(Path("out/model.json").read_text())["plan"]["columns"][0]["model"]
    assert (model["name"], model["revision"]) == (str(quantised), None)
    assert not main(["assign", "out", "texts.csv"])
    assert Path("assigned/labels.csv").read_text() == Path("out/labels.csv").read_text()
    text_models._encoder.cache_clear()
    with (quantised / "tokenizer.json").open("a") as file:
        file.write(" ")
    Path("new.csv").write_text("message\nsomething new\n")
    assert main(["assign", "out", "new.csv"])
    assert "not those that the clusters were fitted with" in capsys.readouterr().err


def test_a_model_that_is_none_is_named(tmp_path, files):
    with pytest.raises(InputError, match=r"has no onnx/model\.onnx"):
        dendroflow.cluster(table_of(), text="message", text_model=tmp_path)
    (tmp_path / "model.onnx").write_text("no graph")
    (tmp_path / "tokenizer.json").symlink_to(files["tokenizer.json"])
    with pytest.raises(InputError, match="is no sentence encoder"):
        dendroflow.cluster(table_of(), text="message", text_model=tmp_path)


def test_the_form_has_a_field_and_reads_no_model_outside_the_data_folders(tmp_path):
    config = TableForm.parse({"path": "t.csv", "text": ["message"]}).as_config()
    assert TableForm.values_of(config.model_dump(mode="json"))["text"] == ["message"]
    form = TableForm.parse({"path": "t.csv", "preparation": {"text_model": str(tmp_path)}})
    with pytest.raises(InputError, match="outside the data folders"):
        form.as_config().with_paths(inside_data_folders)
