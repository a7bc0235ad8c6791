from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dendroflow.sources.generator import Blobs
from dendroflow.storage.arrays import BLOCK_ROWS


def test_clusters_are_normal_around_distinct_corners():
    blobs = Blobs(clusters=7, dimensions=20, seed=3)
    points, labels = blobs.block(0)
    centres = blobs.centres()
    assert set(centres.flat) == {0.25, 0.75}
    assert len(np.unique(centres, axis=0)) == 7
    assert np.bincount(labels).tolist() == [100] * 7
    noise = points - centres[labels]
    assert noise.std() == pytest.approx(0.05, rel=0.02)
    assert np.abs(np.corrcoef(noise.T) - np.eye(20)).max() < 0.15


def test_centres_repeat_only_when_the_corners_run_out():
    assert len(np.unique(Blobs(4, 2, seed=0).centres(), axis=0)) == 4
    assert Blobs(7, 1, seed=0).centres().shape == (7, 1)


def test_the_seed_alone_decides_the_rows():
    blobs = Blobs(3, 2, seed=1, points_per_cluster=50_000)
    forwards = [blobs.block(number)[0] for number in range(blobs.blocks)]
    backwards = [blobs.block(number)[0] for number in reversed(range(blobs.blocks))]
    assert [len(each) for each in forwards] == [BLOCK_ROWS, BLOCK_ROWS, 150_000 - 2 * BLOCK_ROWS]
    np.testing.assert_array_equal(np.vstack(forwards), np.vstack(backwards[::-1]))
    assert len(np.unique(np.vstack(forwards))) == 300_000
    assert not np.isin(replace(blobs, seed=2).block(0)[0], forwards[0]).any()


def test_noise_columns_ignore_the_clusters_and_leave_the_rest_alone():
    plain = Blobs(3, 4, seed=1, points_per_cluster=2000)
    points, labels = replace(plain, noise_columns=2).block(0)
    np.testing.assert_array_equal(points[:, :4], plain.block(0)[0])
    for label in range(3):
        np.testing.assert_allclose(points[labels == label, 4:].mean(axis=0), 0.5, atol=0.03)


def test_sizes_follow_the_ratio():
    sizes = Blobs(3, 2, seed=0, points_per_cluster=7000, size_ratio=4).sizes()
    np.testing.assert_allclose(sizes, [12_000, 6000, 3000], atol=2)


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 50), st.integers(2, 500), st.floats(1, 1e6))
def test_no_cluster_is_empty_and_no_row_lost(clusters, size, ratio):
    sizes = Blobs(clusters, 6, 0, points_per_cluster=size, size_ratio=ratio).sizes()
    assert sizes.min() >= 1
    assert sizes.sum() == clusters * size
