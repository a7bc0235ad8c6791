import copy
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

from benchmarks import choice_families as families
from benchmarks.choice import judge_folder
from dendroflow import choose_k
from dendroflow.core.choice import evidence
from dendroflow.core.indexes import INDEXES


def blobs(rows=300, k=3, spread=1.0, seed=0):
    centres = 12 * np.column_stack(np.divmod(np.arange(k), 3))
    return make_blobs(rows, centers=centres, cluster_std=spread, random_state=seed)


def quick(X, k=range(2, 9), **options):
    return choose_k(X, k, **{"resamples": 0, **options})


@pytest.mark.parametrize(
    "family",
    [
        *(families.separated, families.unequal_sizes, families.unequal_spreads),
        *(families.elongated, families.irrelevant_columns, families.many_columns),
        *(families.rings, families.stripes, families.threads, families.background_noise),
    ],
)
def test_finds_the_clusters_of_each_family(family):
    X, truth = family(np.random.default_rng(100))
    choice = quick(X, range(2, truth.max() + 4))
    assert choice.k == truth.max()
    assert adjusted_rand_score(truth[truth > 0], choice.labels[truth > 0]) > 0.9


@pytest.mark.parametrize("family", families.STRUCTURELESS)
@pytest.mark.parametrize("shape", [(600, 2), (150, 5), (400, 20)])
def test_no_structure_is_one_cluster(family, shape):
    choice = quick(family(np.random.default_rng(100), shape))
    assert (choice.k, choice.basis, choice.winner) == (1, "no structure", "one cluster")
    assert not choice.labels.any()
    assert choice.margin > 0
    assert choice.runner_up in choice.candidates.index


def test_the_evidence():
    X, truth = blobs([200, 100, 50])
    choice = choose_k(X)
    assert choice.labels.tolist() == truth.tolist()  # The largest cluster is the first.
    assert (choice.basis, choice.at_edge, choice.rows_used) == ("valleys", False, 350)
    assert choice.stability.tolist() == [1, 1, 1]
    table = choice.candidates
    assert table.loc[choice.winner, ["algorithm", "k"]].tolist() == [choice.algorithm, 3]
    assert table.loc[choice.runner_up, "k"] != 3
    assert choice.margin > 1
    assert set(choice.votes.index) == set(INDEXES) - {"cohesion"}
    assert choice.votes.loc["silhouette", ["k", "value"]].tolist() == [3, table.silhouette.max()]


def test_the_indexes_are_computed_once_and_only_when_read(monkeypatch):
    spy = Mock(wraps=evidence.indexes)
    monkeypatch.setattr(evidence, "indexes", spy)
    choice = copy.deepcopy(quick(blobs([30, 30, 30])[0], 3))
    assert spy.call_count == 0
    assert choice.votes.loc["silhouette", "value"] == choice.candidates.silhouette.max()
    assert spy.call_count == 1


def test_clouds_without_a_valley_are_found_by_the_mixture():
    X, truth = families.crossing(np.random.default_rng(1))
    choice = choose_k(X, range(2, 6))
    assert (choice.k, choice.basis) == (2, "mixture")
    assert adjusted_rand_score(truth, choice.labels) > 0.6
    assert choice.stability.min() > 0.8


def test_rings_are_stable_and_outvote_silhouette():
    X, truth = make_circles(600, noise=0.04, factor=0.4, random_state=0)
    choice = choose_k(X, range(2, 9))
    assert adjusted_rand_score(truth, choice.labels) == 1
    assert choice.stability.min() > 0.8
    assert choice.votes.loc["silhouette", "candidate"] != choice.winner


def test_a_forced_split_has_low_confidence_and_says_that_it_has_no_basis():
    choice = choose_k(np.random.default_rng(0).normal(size=(400, 3)), 4)
    assert (choice.k, choice.basis, choice.at_edge) == (4, "no structure", False)
    assert choice.margin < 0
    assert choice.confidence < 0.7


@pytest.mark.parametrize(
    ("k", "found", "at_edge"),
    [
        (range(2, 5), 4, True),
        (range(6, 9), 6, True),
        ([2, 6, 9], 6, False),
        ((4, 8), 6, False),
        ("4..8", 6, False),
        (3, 3, False),
        (1, 1, False),
    ],
)
def test_the_range_of_k(k, found, at_edge):
    choice = quick(blobs(360, 6)[0], k)
    assert (choice.k, choice.at_edge) == (found, at_edge)
    assert set(choice.labels) == set(range(found))


def test_a_given_candidate_wins_on_merit_alone():
    X, truth = blobs(360, 6)
    shuffled = np.random.default_rng(0).permutation(np.arange(360) % 12)
    given = {"mine": truth.astype(str), "random": shuffled, "one": np.zeros(360)}
    choice = choose_k(X, range(2, 5), given)
    assert (choice.winner, choice.algorithm, choice.k) == ("mine", "given", 6)
    assert adjusted_rand_score(truth, choice.labels) == 1
    assert np.isnan(choice.stability).all()
    assert choice.candidates.loc["random", "clearance"] < 0


def test_order_threads_offset_and_unit_change_nothing():
    X = np.round(blobs(500, 4, spread=3)[0] * 64) / 64
    order = np.random.default_rng(0).permutation(len(X))
    plain = quick(X, sample=300, threads=1)
    shuffled = quick(X[order], sample=300, threads=3)
    assert shuffled.labels.tolist() == plain.labels[order].tolist()
    pd.testing.assert_frame_equal(shuffled.candidates, plain.candidates)
    for moved in X + 1.7e9, X * 1e-150, X * 1e150:
        assert adjusted_rand_score(quick(moved, sample=300).labels, plain.labels) == 1


def test_rows_outside_the_sample_are_labelled():
    X, truth = make_circles(70_000, noise=0.04, factor=0.4, random_state=0)
    choice = quick(X, sample=800)
    assert choice.rows_used == 800
    assert adjusted_rand_score(truth, choice.labels) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X, rng: np.tile(X, (5, 1)),
        lambda X, rng: X.round(),
        lambda X, rng: np.column_stack([X, np.ones(len(X))]),
        lambda X, rng: np.column_stack([X, 0.3 + rng.integers(2, size=len(X)) * 2.0**-54]),
        lambda X, rng: np.column_stack([X, X[:, 0] - 2 * X[:, 1]]),
        lambda X, rng: np.vstack([X, [[1e6, 0], [40, -300]]]),
        lambda X, rng: X[:, 1:],
    ],
    ids=["copied", "rounded", "constant", "rounding noise", "collinear", "outliers", "one column"],
)
@pytest.mark.parametrize("k", [1, 3])
def test_flaws_of_real_tables_neither_make_nor_hide_clusters(spoil, k):
    assert quick(spoil(blobs(600, k)[0], np.random.default_rng(0))).k == k


@pytest.mark.parametrize(
    ("X", "k"),
    [
        ([[1, 2]], 1),
        ([[1], [2]], 1),
        (np.ones((50, 3)), 1),
        ([[0], [1], [2], [100], [101], [102]], 2),
        (np.repeat([[0, 0], [5, 5], [10, 0]], 40, axis=0), 3),
        (np.repeat([[0], [5], [10], [15]], 40, axis=0), 4),
        (np.random.default_rng(0).normal(size=(30, 200)), 1),
    ],
)
def test_tiny_and_degenerate_tables(X, k):
    choice = choose_k(X)
    assert (choice.k, len(choice.labels), len(choice.stability)) == (k, len(X), k)


def test_cosine_sees_directions():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    X = (np.eye(5)[truth] + 0.05 * rng.normal(size=(300, 5))) * rng.lognormal(0, 2, (300, 1))
    assert adjusted_rand_score(truth, quick(X, metric="cosine").labels) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": range(5, 2)}, "give one or more numbers from 1 to 200"),
        ({"k": range(2, 10**9)}, "the limit is 200"),
        ({"k": 2.5}, "whole number"),
        ({"k": 5}, "only 4 distinct rows"),
        ({"sample": 10**6}, "sample is 1000000"),
        ({"candidates": {"mine": [0, 1]}}, "partition 'mine' has shape"),
        ({"candidates": {"ward k=2": [0, 0, 1, 1]}}, "taken by a built-in"),
        ({"X": [[0], [np.inf]]}, "inf at row 1"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        choose_k(**{"X": [[0], [1], [5], [6]], **arguments})


@pytest.mark.parametrize(("true_k", "columns", "distinct"), [(3, 1, 2), (5, 3, 5), (7, 20, 7)])
def test_the_distinct_centres_of_the_papers_data(shared_data, true_k, columns, distinct):
    table = pd.read_csv(shared_data / f"index-study/k{true_k}.csv").drop(columns="label")
    assert quick(table.iloc[:, :columns], range(2, 10)).k == distinct


def test_the_labelled_public_sets(shared_data):
    results = judge_folder(shared_data / "labelled", ["choose_k"])
    assert len(results) == 32
    assert results["ari"].mean() >= 0.72
    assert results["hit"].sum() >= 20
