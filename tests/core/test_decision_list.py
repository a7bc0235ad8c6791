from collections import Counter

import numpy as np

from dendroflow.core.decision_list import BINS, fit_decision_list


def predicted(codes, rules, default):
    meets = [
        np.all([np.isin(codes[:, at], bins) for at, bins in rule.conditions], axis=0)
        for rule in rules
    ]
    return np.select(meets, [rule.label for rule in rules], default)


def test_it_recovers_a_list_of_thresholds_sets_and_missing_values():
    codes = np.random.default_rng(0).integers(0, [BINS, 10, 6, 20], (6000, 4)).astype(np.uint8)
    first = (codes[:, 0] > 40) & np.isin(codes[:, 2], [1, 4])
    labels = np.select([first, codes[:, 1] <= 3], [2, 1], 0)
    rules, default = fit_decision_list(codes[:4000], np.array([1, 1, 0, 1], bool), labels[:4000])
    np.testing.assert_array_equal(predicted(codes, rules, default), labels)
    assert {rule.label for rule in rules} == {0, 1, 2}
    assert all(at != 3 for rule in rules for at, _ in rule.conditions)


def test_the_limits_hold_where_more_rules_would_help():
    points = np.random.default_rng(0).normal(size=(3000, 12))
    codes, labels = np.digitize(points, [-9, -1, 0, 1]).astype(np.uint8), points.sum(axis=1) > 0
    rules, default = fit_decision_list(codes, np.ones(12, bool), labels.astype(int))
    assert max(Counter(rule.label for rule in rules).values()) == 3
    assert max(len(rule.conditions) for rule in rules) == 4
    assert np.mean(predicted(codes, rules, default) == labels) > 0.7


def test_a_tiny_group_gets_its_rule():
    codes = np.random.default_rng(0).integers(1, 9, (10_000, 2)).astype(np.uint8)
    labels = (codes[:, 0] > 4).astype(int)
    codes[:3, 1], labels[:3] = 20, 2
    found = fit_decision_list(codes, np.ones(2, bool), labels)
    np.testing.assert_array_equal(predicted(codes, *found), labels)
