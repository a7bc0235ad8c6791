"""What a night's settings make of its model and its findings."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from dendroflow.core.models import Descent
from dendroflow.pipelines.table.choice import View, decide, describe
from dendroflow.pipelines.table.report.verdict import verdict
from dendroflow.pipelines.table.settings import Night
from tests.pipelines.table.support import labels, run


@pytest.mark.parametrize(("settings", "k"), [({"k": "4..8"}, 4), ({"k": "2..4"}, 4), ({}, 20)])
def test_a_wider_range_is_advised_only_if_nobody_chose_the_range(settings, k):
    rows = make_blobs(15 * k, centers=50 * np.eye(k), random_state=0)[0]
    night = Night(source="t.csv", name="t", is_named=True, day=date(2026, 1, 1), **settings)
    decision = decide(night, [View.of(rows, list(range(k)), [True] * k)], None, lambda *_: {})
    findings, _ = describe(night, decision, len(rows))
    assert len(findings.clusters) == k
    assert ("Try a wider range" in " ".join(verdict(findings).reasons)) == (not settings)
    assert ("is at one end" in " ".join(findings.notes)) == bool(settings)


def test_a_saved_bisecting_model_descends_its_tree(tmp_path, spark):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["x", "y"])
    table["id"] = [f"r{row}" for row in range(400)]
    result = run(tmp_path, table, 0, k=5, algorithm="mllib_bisecting_kmeans")
    assert isinstance(result.model.predictor, Descent)
    assigned = result.model.assign(table)["cluster"].to_pylist()
    assert (assigned, len(set(assigned))) == (labels(result)[table["id"]].tolist(), 5)
