import numpy as np
import pytest

from tests.preparation.support import features, fit


@pytest.mark.parametrize("rows", [500, 2000, 20_000])
@pytest.mark.parametrize("share", [0.01, 0.02])
@pytest.mark.parametrize(("at", "spread", "decimals"), [(5000, 0, 3), (5000, 10, 0), (-700, 10, 3)])
def test_a_small_far_group_stays_apart(rows, share, at, spread, decimals):
    rng, few = np.random.default_rng(0), int(share * rows)
    values = np.append(rng.normal(at, spread, few), rng.normal(50, 10, rows - few)).round(decimals)
    far, rest = np.split(features({"x": values})[:, 0], [few])
    assert rest.std() == pytest.approx(1, abs=0.01)
    assert 9 < np.abs(far).min() <= np.abs(far).max() < 16


def test_two_far_groups_and_a_stray_keep_their_order():
    values = np.random.default_rng(0).normal([50] * 1900 + [1000] * 30 + [9000] * 30 + [1e7], 10)
    points = features({"x": values})[:, 0]
    assert (np.diff(points[values.argsort()]) >= 0).all()
    assert (np.diff(np.sort(points)) > 5).sum() == 2


TAILS = {
    "t(2)": lambda rng, rows: rng.standard_t(2, rows),
    "Cauchy": lambda rng, rows: rng.standard_cauchy(rows),
    "log-normal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "counts": lambda rng, rows: rng.lognormal(0.5, 1.2, rows).round(),
    "three strays": lambda rng, rows: np.append(rng.normal(50, 10, rows), [5000] * 3),
    "scattered": lambda rng, rows: np.append(
        rng.normal(50, 10, rows), 10 ** rng.uniform(2.3, 6, rows // 100)
    ),
}


@pytest.mark.parametrize("rows", [500, 2000, 20_000])
@pytest.mark.parametrize("tail", TAILS)
def test_tails_and_strays_are_drawn_in(tail, rows):
    columns = {f"x{seed}": TAILS[tail](np.random.default_rng(seed), rows) for seed in range(20)}
    assert not any(column.far_groups for column in fit(columns).features)
    assert np.abs(features(columns)).max() <= 6.001
