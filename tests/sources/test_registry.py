"""One line gives a file format, and one a URI scheme, to every pipeline."""

from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from dendroflow.cli.options import read_settings
from dendroflow.pipelines.experiment import comparison_prepare, generate
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.pipelines.graph import power_iteration
from dendroflow.pipelines.graph.settings import PowerIterationConfig
from dendroflow.pipelines.stream import streaming_kmeans
from dendroflow.pipelines.stream.settings import StreamConfig
from dendroflow.pipelines.table.assign import assign_rows
from dendroflow.pipelines.topics import lda
from dendroflow.pipelines.topics.settings import LdaConfig
from dendroflow.preparation.settings import TableInput
from dendroflow.sources import FORMATS, SCHEMES, Format
from dendroflow.storage.arrays import read_points
from tests.pipelines.table.support import groups, ids_by_group
from tests.sources.plugged import PluggedFileSystem

FOLDER = "plugged://in"


@pytest.fixture
def put(monkeypatch):
    """Registers both, and saves a frame in that format under that scheme."""
    monkeypatch.setitem(FORMATS, "arrow", Format(".arrow", "tests.sources.plugged:arrow_blocks"))
    monkeypatch.setitem(SCHEMES, "plugged", "tests.sources.plugged:PluggedFileSystem")
    fs = PluggedFileSystem()

    def put(frame, name="t.arrow"):
        with fs.open(uri := f"{FOLDER}/{name}", "wb") as file:
            frame.to_feather(file)
        return uri

    yield put
    fs.rm(FOLDER, recursive=True)


def test_a_table_and_assign(put, night):
    uri = put(groups())
    result = night(pd.DataFrame(), 0, source=FOLDER, k=3)
    assert ids_by_group(result) == {"a": 0, "b": 1, "c": 2}
    with assign_rows(result, TableInput.parse({"source": uri}), False) as assigned:
        assert assigned.labelled_rows == 270


def test_the_study(put, spark, folder):
    rows = groups().rename(columns={"id": "label"}).assign(label=lambda it: it["label"].str[0])
    put(rows)
    (dataset,) = generate.run(StudyConfig(data=FOLDER, project=False), folder).datasets
    assert dataset.true_k == 3
    np.testing.assert_array_equal(read_points(folder, dataset), rows[list("xyz")])


def test_the_comparison(put, spark, folder):
    (dataset,) = comparison_prepare.run(ComparisonConfig(data=[put(groups())]), folder).datasets
    assert (dataset.name, dataset.rows, dataset.dimensions) == ("t", 270, 3)


def test_a_graph(put, spark, folder):
    edges = pd.DataFrame([(a, b) for a in range(20) for b in range(a) if a // 10 == b // 10])
    options = Namespace(config=None, edges=put(edges.add_prefix("node")), ks=[2])
    power_iteration.run(read_settings(PowerIterationConfig, options), folder)
    labels = pd.read_parquet(folder.path("labels.parquet"))
    assert adjusted_rand_score(labels["id"] // 10, labels["cluster"]) == 1


def test_topics(put, spark, folder):
    uri = put(pd.DataFrame({"text": ["apple pear plum", "hammer nail wrench"] * 5}))
    (fit,) = lda.run(LdaConfig(documents=uri, ks=[2], iterations=1), folder).fits
    assert (fit.dataset, fit.rows, fit.details["words"]) == ("t.arrow", 10, 6)


def test_a_stream(put, folder):
    for day in range(2):
        put(groups(day), f"day-{day}.arrow")
        (fit,) = streaming_kmeans.run(StreamConfig(folder=FOLDER, k=3), folder).fits
    assert [each["file"] for each in fit.details["history"]] == ["day-0.arrow", "day-1.arrow"]
