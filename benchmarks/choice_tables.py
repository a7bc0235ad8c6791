"""Generated tables as people bring them: skewed, rounded, with zeros, blanks and categories.

Each takes a random generator and a number of rows. Those with clusters also give their labels.
"""

import numpy as np
import pandas as pd

ANSWERS = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def _table(values):
    return pd.DataFrame(values).add_prefix("c")


def _correlated(rng, rows, columns, factors=2):
    values = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))
    values += rng.normal(size=values.shape)
    return values / values.std(axis=0)


def _words(codes):
    return np.array(list("pqrstuvw"))[codes]


def _answers(values):
    return np.clip(np.round(3 + values), 1, 5).astype(int)


def t2_columns(rng, rows):
    return _table(rng.standard_t(2, (rows, 4)))


def t3_cloud(rng, rows):
    return _table(rng.normal(size=(rows, 6)) / np.sqrt(rng.chisquare(3, (rows, 1)) / 3))


def zeros_or_counts(rng, rows):
    return _table(rng.poisson(5, (rows, 4)) * (rng.random((rows, 4)) > 0.6))


def zeros_or_amounts(rng, rows):
    return _table(rng.lognormal(3, 1, (rows, 4)).round(2) * (rng.random((rows, 4)) > 0.6))


def two_flags(rng, rows):
    return _table(_words(rng.integers(2, size=(rows, 2))))


def six_categories(rng, rows):
    return _table(_words(rng.integers(4, size=(rows, 6))))


def text_lengths(rng, rows):
    return _table(rng.lognormal(3.9, 0.45, rows).round().astype(int))


def sentinels(rng, rows):
    values = rng.normal(50, 10, (rows, 5)).round(1)
    values[rng.random(rows) < 0.1, 0] = rng.choice([-999, 9999])
    return _table(values)


def gaussian(rng, rows):
    return _table(_correlated(rng, rows, 10))


def uniform(rng, rows):
    return _table(rng.random((rows, rng.choice([2, 3, 8]))))


def related_amounts(rng, rows):
    return _table(np.exp(3 + _correlated(rng, rows, 6)).round(2))


def waiting_times(rng, rows):
    return _table(rng.exponential(size=(rows, 3)))


def small_counts(rng, rows):
    return _table(rng.poisson([0.3, 1, 2, 6], (rows, 4)))


def related_counts(rng, rows):
    return _table(rng.poisson(np.exp(1 + 0.6 * _correlated(rng, rows, 6, 1))))


def one_attitude(rng, rows):
    return _table(_answers(1.1 * _correlated(rng, rows, 10, 1)))


def unrelated_answers(rng, rows):
    return _table(rng.integers(1, 6, (rows, 3)))


def related_flags(rng, rows):
    return _table((_correlated(rng, rows, 10, 1) > rng.normal(0, 0.5, 10)).astype(int))


def unrelated_customers(rng, rows):
    columns = {
        "age": rng.normal(42, 13, rows).clip(18, 90).round(),
        "income": rng.lognormal(10.5, 0.6, rows).round(-2),
        "children": rng.poisson(1, rows),
        "region": _words(rng.integers(5, size=rows)),
        "member": np.where(rng.random(rows) < 0.3, "yes", "no"),
    }
    return pd.DataFrame(columns)


def shares_of_a_budget(rng, rows):
    return _table(rng.dirichlet([2, 3, 1.5, 4], rows))


def blanks_in_a_cloud(rng, rows):
    return _table(np.where(rng.random((rows, 5)) < 0.15, np.nan, _correlated(rng, rows, 5)))


def wide_noise(rng, rows):
    return _table(rng.gamma(2, size=(rows, 60)))


def capped_scores(rng, rows):
    return _table((80 + 15 * _correlated(rng, rows, 4, 1)).clip(0, 100).round())


MISLEADING_WITHOUT_CLUSTERS = [
    *(t2_columns, t3_cloud, zeros_or_counts, zeros_or_amounts, two_flags, six_categories),
    *(text_lengths, sentinels),
]
WITHOUT_CLUSTERS = [
    *MISLEADING_WITHOUT_CLUSTERS,
    *(gaussian, uniform, related_amounts, waiting_times, small_counts, related_counts),
    *(one_attitude, unrelated_answers, related_flags, unrelated_customers, shares_of_a_budget),
    *(blanks_in_a_cloud, wide_noise, capped_scores),
]


def _groups(rng, rows, k, columns, apart):
    """Labels, and Gaussian clusters whose nearest centres are `apart` deviations apart."""
    labels = rng.choice(k, rows, p=rng.dirichlet(np.full(k, 8)))
    centres = rng.normal(size=(k, columns))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)[np.triu_indices(k, 1)]
    return labels, centres[labels] * apart / gaps.min() + rng.normal(size=(rows, columns))


def groups_with_blanks(rng, rows):
    labels = rng.integers(3, size=rows)
    values = np.array([[0, 0, 0], [8, 8, 0], [16, 0, 8]])[labels] + rng.normal(size=(rows, 3))
    values[rng.random(rows) < 0.06, 0] = np.nan
    return _table(values), labels


def _two_peaks(rng, rows, blank):
    """A row whose deciding value is blank has the label -1."""
    labels, values = rng.integers(2, size=rows), rng.normal(size=(rows, 3))
    is_blank = rng.random(rows) < blank
    values[:, 0] = np.where(is_blank, np.nan, values[:, 0] + 8 * labels)
    return _table(values), np.where(is_blank, -1, labels)


def two_peaks_partly_blank(rng, rows):
    return _two_peaks(rng, rows, 0.3)


def two_peaks_mostly_blank(rng, rows):
    return _two_peaks(rng, rows, 0.55)


def _far_group(rng, rows, share):
    labels, values = np.arange(rows) < share * rows, rng.normal(50, 10, (rows, 8))
    values[labels, 0] = 5000 + rng.choice([0, 10]) * rng.normal(size=labels.sum())
    return _table(values.round(1)), labels.astype(int)


def one_percent_far(rng, rows):
    return _far_group(rng, rows, 0.01)


def two_percent_far(rng, rows):
    return _far_group(rng, rows, 0.02)


def three_attitudes(rng, rows):
    labels = rng.integers(3, size=rows)
    usual = np.array([rng.permutation([-1.5, 0, 1.5]) for _ in range(10)]).T
    return _table(ANSWERS[_answers(usual[labels] + 0.8 * rng.normal(size=(rows, 10))) - 1]), labels


def skewed_groups(rng, rows):
    labels, values = _groups(rng, rows, rng.integers(2, 6), 6, rng.uniform(2.5, 6))
    return _table(np.exp(3 + values / values.std(axis=0) * 0.7).round(1)), labels


def correlated_groups(rng, rows):
    labels, values = _groups(rng, rows, rng.integers(2, 9), 5, rng.uniform(2.5, 6))
    values = values @ rng.normal(size=(5, 15)) + rng.normal(size=(rows, 15))
    return _table(values), labels


def counted_groups(rng, rows):
    labels, values = _groups(rng, rows, rng.integers(2, 6), 8, rng.uniform(4, 9))
    return _table(rng.poisson(np.exp(1 + values / values.std(axis=0)))), labels


def categorical_groups(rng, rows):
    k, columns = rng.integers(2, 6), rng.integers(6, 16)
    labels, usual = rng.integers(k, size=rows), rng.integers(4, size=(k, columns))
    is_usual = rng.random((rows, columns)) < rng.uniform(0.4, 0.85)
    return _table(
        _words(np.where(is_usual, usual[labels], rng.integers(4, size=is_usual.shape)))
    ), labels


def groups_beside_unrelated_columns(rng, rows):
    labels, values = _groups(rng, rows, rng.integers(2, 6), 4, rng.uniform(4, 7))
    table = pd.concat([_table(values), unrelated_customers(rng, rows)], axis=1)
    return table, labels


def mixed_groups(rng, rows):
    labels, values = _groups(rng, rows, rng.integers(2, 6), 9, rng.uniform(3.5, 8))
    values /= values.std(axis=0)
    values -= values.mean(axis=0)
    table = _table(values[:, :3]).assign(spend=np.exp(values[:, 3]) * (values[:, 3] > -0.3))
    table["rating"], table["owner"] = _answers(values[:, 4]), values[:, 5] > 0
    return table.assign(plan=_words(values[:, 6:].argmax(axis=1))), labels


MISLEADING_WITH_CLUSTERS = [
    *(groups_with_blanks, two_peaks_partly_blank, two_peaks_mostly_blank),
    *(one_percent_far, two_percent_far, three_attitudes),
]
WITH_CLUSTERS = [
    *(skewed_groups, correlated_groups, counted_groups, categorical_groups),
    *(groups_beside_unrelated_columns, mixed_groups),
]
