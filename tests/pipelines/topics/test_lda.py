import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from dendroflow.errors import InputError
from dendroflow.pipelines.fit_report import render
from dendroflow.pipelines.harness import run_stage
from dendroflow.pipelines.topics import lda
from dendroflow.pipelines.topics.settings import LdaConfig
from dendroflow.preparation.word_counts import count_words
from dendroflow.sources.documents import read_documents
from dendroflow.spark.mllib.lda import coherence


def fitted(spark, folder, **settings):
    result = run_stage("lda", lda.run, LdaConfig(**settings), folder)
    return pd.read_parquet(folder.path("documents.parquet")), result.fits[0].details


def test_five_topics_of_the_bbc_articles_are_their_folders(spark, folder, shared_data):
    archive = str(shared_data / "text/bbc-fulltext.zip")
    documents, found = fitted(spark, folder, documents=archive, ks=[5])
    assert len(documents) == 2225
    subjects = documents["id"].str.split("/").str[-2]
    assert normalized_mutual_info_score(subjects, documents["topic"]) >= 0.65
    assert any({"labour", "election"} <= {*words} for words in found["top_words"])
    assert "skipped in 1 of the files" in render(folder, "run")


def test_coherence_picks_the_planted_topics_of_a_text_column(spark, folder, tmp_path):
    random = np.random.default_rng(0)
    words = np.array([[f"{stem}{end}" for end in "abcdefghij"] for stem in ("cat", "car", "çay")])
    truth = np.arange(120) % 3
    texts = [" ".join(random.choice(words[topic], 12)) for topic in truth] + ["of the 12"]
    table = pd.DataFrame({"key": [f"<b>{number}" for number in range(121)], "body": texts})
    table.to_csv(tmp_path / "t.csv", index=False)
    settings = {"id": "key", "ks": [2, 3, 4], "iterations": 3}
    documents, found = fitted(spark, folder, documents=str(tmp_path / "t.csv"), **settings)
    assert sorted(map(sorted, found["top_words"])) == sorted(words.tolist())
    assert documents["id"].tolist() == table["key"].tolist()
    assert adjusted_rand_score(truth, documents["topic"][:-1]) == 1
    np.testing.assert_allclose(documents.filter(like="topic_")[:-1].sum(axis=1), 1)
    assert documents["reason"].notna().tolist() == [False] * 120 + [True]
    assert "<b>1" not in render(folder, "run").replace("<b>3 topics", "")


def test_coherence_by_hand():
    counts = csr_array(np.array([[1, 2, 0], [3, 1, 0], [1, 0, 0], [0, 0, 1]]))
    together = np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5)
    assert coherence(counts, np.array([[0, 1], [0, 2]])) == pytest.approx([together, -1])
    assert coherence(counts, np.array([[0, 1], [1, 0]])) == pytest.approx([together / 2] * 2)


def test_a_folder_gives_its_text_files_and_counts_the_rest(tmp_path):
    (tmp_path / "in [1]/deep").mkdir(parents=True)
    for name in ("b.TXT", "deep/a.md", ".DS_Store", "README.txt", "c.pdf"):
        (tmp_path / "in [1]" / name).write_text(name)
    ids, texts, notes = read_documents(tmp_path / "in [1]")
    assert ids.to_pylist() == texts == ["b.TXT", "deep/a.md"]
    assert notes == ["Files that are not text, and were left out: 1."]


def test_bad_documents_are_refused_with_their_cause(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        read_documents(tmp_path)
    (tmp_path / "a.zip").write_text("no archive")
    with pytest.raises(InputError, match="not a zip"):
        read_documents(tmp_path / "a.zip")
    (tmp_path / "t.csv").write_text("id,body\n1,some words\n")
    with pytest.raises(InputError, match="no column 'text', only id, body"):
        read_documents(tmp_path / "t.csv", "text")
    with pytest.raises(InputError, match="no word"):
        count_words(["of the", "12 34"], 100, [])
