"""One line in the registry gives an algorithm its places."""

import subprocess
import sys

import pytest

from dendroflow import choose_k
from dendroflow.core.algorithms import ALGORITHMS, AlgorithmEntry, Use, algorithms_for
from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import TableConfig, TableForm
from tests.pipelines.table.support import groups, ids_by_group, labels, run


@pytest.fixture(params=["labels", "models"])
def _plugged(request, monkeypatch):
    entry = AlgorithmEntry("Plugged", f"tests.core.algorithms.plugged:{request.param}")
    monkeypatch.setitem(ALGORITHMS, "plugged", entry)


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_can_win_the_choice_of_k(monkeypatch):
    rows = groups()[list("xyz")]
    assert {"plugged k=2", "ward k=2"} <= set(choose_k(rows, 2, resamples=0).candidates.index)
    for name in list(ALGORITHMS)[:-1]:
        monkeypatch.delitem(ALGORITHMS, name)
    choice = choose_k(rows, "2..4", resamples=2)
    assert (choice.winner, choice.stability.tolist()) == ("plugged k=3", [1, 1, 1])


@pytest.mark.usefixtures("_plugged")
def test_a_new_algorithm_can_be_named_by_a_table(tmp_path):
    assert "plugged" in TableForm.model_json_schema()["properties"]["algorithm"]["enum"]
    table = groups()
    result = run(tmp_path, table, 0, k=3, algorithm="plugged")
    assert result.manifest.algorithm == "plugged"
    assert ids_by_group(result) == {"a": 0, "b": 1, "c": 2}
    assert result.model.assign(table)["cluster"].to_pylist() == labels(result)[table["id"]].tolist()


def test_a_table_cannot_name_an_algorithm_that_is_only_a_candidate():
    with pytest.raises(InputError, match="'ward' is not one of auto, ahc, kmeans, mixture, mllib_"):
        TableConfig.parse({"source": "t.csv", "algorithm": "ward"})


def test_experiments_know_mllibs_algorithms_by_their_short_names():
    assert list(algorithms_for(Use.STUDY)) == ["ahc", "bisecting_kmeans"]
    compared = algorithms_for(Use.COMPARISON)
    assert list(compared) == ["ahc", "kmeans", "bisecting_kmeans", "gaussian_mixture"]
    assert compared["kmeans"].takes == "spark"


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_entry_names_code_that_exists(name):
    assert callable(ALGORITHMS[name].load())


def test_the_registry_is_read_without_a_numeric_library():
    code = "import sys, dendroflow.core.algorithms; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
