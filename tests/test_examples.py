"""Each public name has an example in its docstring, and the example is true."""

import doctest
from pkgutil import resolve_name

import pytest

from tests.pipelines.table.support import groups

PUBLIC = [
    "dendroflow:Clusterer",
    "dendroflow:choose_k",
    "dendroflow:cluster",
    "dendroflow:cut",
    "dendroflow:linkage",
    "dendroflow:score",
    "dendroflow.core.indexes:best_partition",
    "dendroflow.core.indexes:linear_indexes",
    "dendroflow.core.runner:Threads",
    "dendroflow.core.trees:Checkpoints",
    "dendroflow.storage.checkpoints:CheckpointFile",
    "dendroflow.storage.folder:Folder",
]
ON_A_PUBLISHED_TABLE = [
    "dendroflow.pipelines.table.republish:publish_level",
    "dendroflow.pipelines.table.republish:split_cluster",
    "dendroflow.publishing:current",
    "dendroflow.publishing.explanation:explain",
    "dendroflow.reporting.collect:collect",
    "dendroflow.warehouse.sync:sync",
]
ON_SPARK = [
    "dendroflow.spark.indexes:score_frame",
    "dendroflow.spark.ml:AgglomerativeClustering",
    "dendroflow.spark.pairs:linkage_of_pairs",
    "dendroflow.spark.runner:SparkRunner",
]


def check_example(name, **given):
    """An example may take nothing for granted but the name that it shows, and `given`."""
    public = resolve_name(name)
    names = {public.__name__: public} | given
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_example(name)


@pytest.mark.parametrize("name", ON_A_PUBLISHED_TABLE)
def test_the_example_runs_on_a_published_table(name, night):
    night(groups(), 0, name="customers")
    check_example(name)


@pytest.mark.parametrize("name", ON_SPARK)
def test_the_example_runs_on_spark(name, spark):
    check_example(name, spark=spark)


def test_the_example_runs_on_spark_with_a_published_table(night, spark):
    night(groups(), 0, name="customers")
    check_example("dendroflow.publishing.spark_frames:assign_frame", spark=spark)
