"""Which clusters a table gets, and what is said of them."""

import json
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks import choice_tables as tables
from dendroflow.cli import main
from dendroflow.core.models import Descent
from dendroflow.pipelines.table.choice import decide, describe
from dendroflow.pipelines.table.report.verdict import reasons
from dendroflow.pipelines.table.settings import Night
from dendroflow.storage.findings import ClusterTree, LevelShares
from tests.pipelines.table.support import labels, run


def decided(rows, **settings):
    night = Night(source="t.csv", name="t", is_named=True, day=date(2026, 1, 1), **settings)
    return night, decide(night, rows, list(range(rows.shape[1])), None, lambda *_: {})


def shares(decision):
    found = decision.levels[decision.recommended].labels
    return np.bincount(found) / len(found)


@pytest.mark.parametrize(
    "family", [*tables.MISLEADING_WITHOUT_CLUSTERS, tables.one_attitude, tables.unrelated_customers]
)
def test_skew_tails_zeros_and_steps_are_no_clusters(night, family):
    assert len(night(family(np.random.default_rng(7), 500), 0).manifest.clusters) == 1


@pytest.mark.parametrize("family", tables.MISLEADING_WITH_CLUSTERS)
def test_blanks_words_and_small_size_hide_no_cluster(night, family):
    table, truth = family(np.random.default_rng(7), 500)
    found = labels(night(table, 0)).to_numpy()
    assert len(set(found)) == truth.max() + 1
    assert adjusted_rand_score(truth[truth >= 0], found[truth >= 0]) > 0.95


def test_one_unrelated_category_beside_noise_is_no_cluster(night):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "kind": rng.choice(list("abc"), 600)})
    assert len(night(table, 0).manifest.clusters) == 1


def test_a_small_far_group_joins_clusters_that_overlap():
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(900) < 12, 2, np.arange(900) % 2)
    rows = rng.normal(size=(900, 8)) + np.array([[0] * 8, [1.4] * 8, [20] + [0] * 7])[truth]
    found = decided(rows)[1].model.predict(rows)
    assert adjusted_rand_score(truth, found) > 0.85
    assert set(np.flatnonzero(found == found[0])) == set(range(12))


def test_levels_are_nested_and_a_clean_cloud_is_not_divided():
    centres = [[0, 0], [0, 9], [40, 0], [40, 9]]
    rows, truth = make_blobs(800, centers=centres, random_state=0)
    decision = decided(rows)[1]
    assert decision.levels[-1].labels.max() + 1 == 4
    found = [level.labels[np.argsort(decision.evaluation.used)] for level in decision.levels]
    assert adjusted_rand_score(truth // 2, found[0]) == adjusted_rand_score(truth, found[-1]) == 1
    for coarser, finer in pairwise(found):
        assert pd.Series(coarser).groupby(finer).nunique().max() == 1


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [({}, 0.02, 0.6), ({"min_share": 0.15, "max_share": 0.3}, 0.15, 0.3)],
)
def test_a_continuum_gives_segments_within_their_shares_and_says_so(settings, least, most):
    rows = np.random.default_rng(0).lognormal(0, 1.2, (1000, 2))
    night, decision = decided(rows, k="4..6", **settings)
    assert 4 <= decision.model.k <= 6
    assert least <= shares(decision).min() and shares(decision).max() <= most
    assert "continuum" in describe(night, decision).notes[0]


def test_the_command_takes_the_shares(tmp_path):
    rows, out = np.random.default_rng(0).lognormal(size=(400, 2)), tmp_path / "out"
    pd.DataFrame(rows).add_prefix("x").to_csv(file := tmp_path / "t.csv", index=False)
    options = ["--k", "4", "--min-share", "0.23", "--max-share", "0.27", "--out", str(out)]
    assert not main(["cluster", str(file), *options])
    sizes = pd.read_parquet(out / "labels.parquet")["cluster"].value_counts(normalize=True)
    assert sizes.between(0.23, 0.27).all()


def test_rows_that_are_all_alike_stay_one_segment():
    rows = np.repeat(np.eye(3), [900, 50, 50], axis=0)
    assert sorted(shares(decided(rows, k=3)[1])) == [0.05, 0.05, 0.9]


def test_segments_and_their_confidence_stand_still_while_rows_come_and_go(night):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(1100, 4))).add_prefix("x")
    table["id"] = [f"r{row}" for row in table.index]
    first, *later = (night(table[50 * at :][:1000], at, k="4..8").manifest for at in range(3))
    assert {each.confidence_figure for each in later} == {first.confidence_figure}
    assert all(each.changes.moved_rows <= 0.03 * each.changes.compared_rows for each in later)


def test_clear_clusters_in_the_range_stand_whatever_their_shares():
    rows = make_blobs([700, 100, 100, 90, 10], centers=30 * np.eye(5), random_state=0)[0]
    assert sorted(shares(decided(rows, k="4..8")[1])) == [0.01, 0.09, 0.1, 0.1, 0.7]


@pytest.mark.parametrize(
    ("figure", "word"), [(0.69, "low"), (0.7, "moderate"), (0.9, "high"), (None, None)]
)
def test_the_word_of_confidence_is_that_of_the_published_level(figure, word):
    levels = [LevelShares(level=1, clusters=[], confidence=each) for each in (1, figure)]
    assert ClusterTree(levels=levels, published_level=2).confidence == word


@pytest.mark.parametrize(("spread", "k", "word"), [(1, "2..20", "high"), (30, "7", "low")])
def test_the_terminal_the_report_and_the_json_give_one_confidence(
    tmp_path, capsys, spread, k, word
):
    rows = make_blobs(300, centers=12 * np.eye(6)[:3], cluster_std=spread, random_state=0)[0]
    pd.DataFrame(rows).add_prefix("x").to_csv(file := tmp_path / "t.csv", index=False)
    out = tmp_path / "out"
    assert not main(["cluster", str(file), "--k", k, "--out", str(out)])
    result, page = json.loads((out / "result.json").read_text()), (out / "report.html").read_text()
    figure = result["levels"][result["published_level"] - 1]["confidence"]
    assert result["confidence"] == word
    assert f"Confidence: {word} ({figure:.2f} out of 1)" in capsys.readouterr().out
    assert f">{word} confidence<" in page and f"{figure:.2f} out of 1" in page


@pytest.mark.parametrize(("settings", "k"), [({"k": "4..8"}, 4), ({"k": "2..4"}, 4), ({}, 20)])
def test_a_wider_range_is_advised_only_if_nobody_chose_the_range(settings, k):
    rows = make_blobs(15 * k, centers=50 * np.eye(k), random_state=0)[0]
    night, decision = decided(rows, **settings)
    findings = describe(night, decision)
    assert decision.model.k == k
    assert ("Try a wider range" in " ".join(reasons(findings))) == (not settings)
    assert ("is at one end" in " ".join(findings.notes)) == bool(settings)


def test_a_saved_bisecting_model_descends_its_tree(tmp_path, spark):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["x", "y"])
    table["id"] = [f"r{row}" for row in range(400)]
    result = run(tmp_path, table, 0, k=5, algorithm="mllib_bisecting_kmeans")
    assert isinstance(result.model.predictor, Descent)
    assigned = result.model.assign(table)["cluster"].to_pylist()
    assert (assigned, len(set(assigned))) == (labels(result)[table["id"]].tolist(), 5)
