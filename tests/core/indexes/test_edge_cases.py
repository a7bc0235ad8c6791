import numpy as np
import pandas as pd
import pytest

from dendroflow import score
from dendroflow.core.indexes import INDEXES, agreement, best_partition

AABB = list("AABB")


def scored(values, labels=AABB, **options):
    return score(np.reshape(values, (len(labels), -1)), {"p": labels}, **options)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_large_offset(offset):
    row = scored(np.array([0, 1, 10, 11]) + offset).loc["p"]
    assert row.silhouette == pytest.approx(0.89975, abs=1e-5)
    assert row.davies_bouldin == pytest.approx(0.1, rel=1e-12)


def test_coincident_centroids_are_never_chosen():
    table = scored([-1, 1, -2, 2])
    assert table.loc["p", "davies_bouldin"] == np.inf
    assert best_partition(table, "davies_bouldin") is None


@pytest.mark.parametrize("values", [[0, 0, 5, 5], [0.1, 0.1, 0.1, 0.7, 0.7, 0.7]])
def test_clusters_of_identical_rows_are_perfect(values):
    table = scored(values, np.array(values) > 0.5)
    row = table.loc["p"]
    assert row.calinski_harabasz == row.dunn == row.dunn_average == row.bd_dunn == np.inf
    assert (row.silhouette, row.davies_bouldin) == (1, 0)
    assert best_partition(table, "calinski_harabasz") == "p"


def test_a_singleton_scores_zero():
    for metric, expected in ("euclidean", 0.9 + 8 / 9), ("sqeuclidean", 0.99 + 80 / 81):
        found = scored([0, 0.1, 1], list("AAB"), metric=metric).loc["p", "silhouette"]
        assert found == pytest.approx(expected / 3)


@pytest.mark.parametrize(("metric", "expected"), [("euclidean", 0.4667), ("sqeuclidean", 0.7231)])
def test_each_score_names_its_metric(metric, expected):
    table = scored([1, 1, 2, 2, 3, 3, 4, 4], metric=metric)
    assert (round(table.loc["p", "silhouette"], 4), table.attrs["metric"]) == (expected, metric)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("index", [name for name in INDEXES if name != "cohesion"])
def test_no_degenerate_partition_wins(index, metric):
    X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([0, 20], 30)[:, None]
    partitions = {"one": np.zeros(60), "singletons": np.arange(60), "true": np.arange(60) // 30}
    assert best_partition(score(X, partitions, metric=metric), index) == "true"


def test_identical_rows_split_in_two_score_as_badly_as_can_be():
    row = scored([3, 3, 3, 3]).loc["p"]
    assert row.silhouette == row.dunn == row.bd_dunn == row.calinski_harabasz == 0
    assert row.davies_bouldin == np.inf
    assert row.bic > 0


def test_one_row():
    row = scored([3], ["A"], truth=["B"]).loc["p"]
    assert row.dropna().to_dict() == {"cohesion": 0, "ari": 1, "nmi": 1}


def test_cohesion_prefers_nothing():
    assert best_partition(scored([0, 1, 10, 11]), "cohesion") is None


def test_names_and_labels_of_any_type():
    X = [[0], [1], [10], [11]]
    partitions = {("ward", 2): [1, 1, "1", "1"], 2: pd.Categorical(AABB), "c": [-2, -2, 9.5, 9.5]}
    table = score(X, partitions, "Silhouette")
    assert table.index.tolist() == list(partitions)
    assert table.silhouette.nunique() == 1
    assert best_partition(table, "silhouette") == ("ward", 2)


def test_pair_counts_past_32_bits():
    labels = np.arange(200_000) % 2
    assert agreement(labels, labels // 2).ari == pytest.approx(0, abs=1e-12)
    assert agreement(labels, 1 - labels) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1, 1], [0, 0], [2, 1], [1, 3]], "metric": "cosine"}, "row 1 is all zeros"),
        ({"X": [[1], [2], [np.nan], [4]]}, "nan at row 2, column 0"),
        ({"partitions": {"p": [0, 1]}}, "partition 'p' has shape"),
        ({"partitions": {"p": [0, 1, None, 1]}}, "no label for row 2"),
        ({"partitions": {}}, "partitions is empty"),
        ({"partitions": AABB}, "must map names to labels"),
        ({"indexes": ["silhuette"]}, "unknown index 'silhuette'"),
        ({"weights": [1, 1, 0, 1]}, "row 2 has weight 0"),
        ({"truth": [1, 2]}, "truth has shape"),
        ({"sample": 0}, "sample at least 1"),
        ({"X": np.ones((5001, 1)), "partitions": {"p": range(5001)}}, "the limit is 5,000"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        score(**{"X": [[0], [1], [2], [3]], "partitions": {"p": AABB}, **arguments})
