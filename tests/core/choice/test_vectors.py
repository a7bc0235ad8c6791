"""`choose_k` on wide vectors, under cosine."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from dendroflow import choose_k


def topics(rows, k, columns=64, noise=0.6, seed=0):
    """Of any length, which cosine must not see."""
    rng = np.random.default_rng(seed)
    truth = np.arange(rows) % k
    vectors = rng.normal(size=(k, columns))[truth] + noise * rng.normal(size=(rows, columns))
    return vectors * rng.lognormal(size=(rows, 1)), truth


def chosen(vectors, *arguments, **options):
    return choose_k(vectors, *arguments, **{"metric": "cosine", "resamples": 1} | options)


@pytest.mark.parametrize(("rows", "k", "columns"), [(24, 2, 300), (400, 7, 16), (1100, 83, 128)])
def test_it_finds_few_clusters_or_many_with_no_range_given(rows, k, columns):
    vectors, truth = topics(rows, k, columns, noise=0.4)
    choice = chosen(vectors)
    assert (choice.k, choice.basis, choice.at_edge) == (k, "neighbours", False)
    assert adjusted_rand_score(truth, choice.labels) == 1 and choice.confidence > 0.8


@pytest.mark.parametrize("rows", [60, 500])
@pytest.mark.parametrize(
    "shape",
    [
        lambda noise: noise,
        lambda noise: noise + 3,
        lambda noise: noise / np.arange(1, 101),
        lambda noise: noise * np.r_[20, np.ones(99)] + 10,
        lambda noise: np.repeat(noise, 3, axis=0),
    ],
    ids=["noise", "blob", "uneven", "long", "copied"],
)
def test_one_cloud_is_one_cluster(rows, shape):
    choice = chosen(shape(np.random.default_rng(0).normal(size=(rows, 100))))
    assert (choice.k, choice.basis) == (1, "no structure")


def test_a_far_group_does_not_hide_the_clusters_of_the_rest():
    vectors, truth = topics(400, 8, noise=1.8)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    far = np.random.default_rng(1).normal(1, 0.3, size=(60, 64))
    choice = chosen(np.vstack([vectors, far]))
    assert adjusted_rand_score([*truth, *[8] * 60], choice.labels) > 0.8


def test_a_pinned_k_cuts_noise_without_confidence():
    choice = chosen(np.random.default_rng(0).normal(size=(300, 32)), 5)
    assert (choice.k, choice.basis) == (5, "no structure") and choice.confidence < 0.4


def test_a_sample_labels_all_rows_alike_in_any_order_and_on_any_threads():
    vectors, truth = topics(900, 6, noise=2)
    order = np.random.default_rng(1).permutation(900)
    one, other = chosen(vectors, sample=400, threads=1), chosen(vectors[order], sample=400)
    assert one.rows_used == 400 and adjusted_rand_score(truth, one.labels) > 0.9
    assert adjusted_rand_score(one.labels[order], other.labels) == 1


def test_a_few_vectors_that_repeat_are_a_cluster_each():
    assert chosen(np.tile(topics(5, 5)[0], (30, 1))).k == 5
    assert chosen(np.ones((30, 20))).k == 1


def test_a_given_partition_is_a_candidate_and_the_indexes_still_vote():
    vectors, truth = topics(150, 10)
    choice = chosen(vectors, "2..4", {"truth": truth})
    assert (choice.winner, choice.k) == ("truth", 10)
    assert choice.votes.loc["silhouette", "candidate"] == "truth"
