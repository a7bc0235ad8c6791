"""Fits the rules to some rows, and measures them on others."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.core.decision_list import BINS, Codes, fit_decision_list
from dendroflow.core.rows import Ints
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.model.table_model import NOWHERE, TableModel
from dendroflow.publishing.rules.columns import Bins, Places, bins_of
from dendroflow.publishing.rules.records import Accuracy, ClusterRule, RuleList
from dendroflow.publishing.rules.scale_scores import scale_scores
from dendroflow.publishing.rules.words import WordBins, word_bins
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, Parts

_FITTED_ROWS, _SAMPLE_ROWS, _SAMPLE_CELLS = 12_000, 20_000, 2_000_000
_TESTED_ONE_IN, _LEAST_EACH = 5, 50
_MAX_COLUMNS = 40
_LEAST_WORD_COVERAGE, _LEAST_WORD_ROWS = 0.08, 3
_MIXED_CELLS, _SWAPPED_SHARE = 300_000, 0.2


def rules_of_run(labelled: LabelledRows, model: TableModel, seed: int = 0) -> RuleList:
    """From a sample of a run's copied rows."""
    model = model.reading(read_profile(labelled.table.folder).number_formats)
    plan, ids = model.metadata.plan, np.array(model.metadata.ids)[model.hierarchy.published]
    size = min(max(_SAMPLE_CELLS // len(plan.used), 2000), _SAMPLE_ROWS, len(labelled))
    rng = np.random.default_rng(seed)
    ranks = {
        id_: rng.choice(rows, min(max(rows * size // len(labelled), _LEAST_EACH), rows), False)
        for id_, rows in labelled.sizes_of(ids).items()
    }
    rows, _, leaves, _ = labelled.take(ids, ranks, _names(plan) or plan.used)
    label = None if plan.vectors else partial(ids_of_usual_rows, model)
    return fit_rules(rows, plan, ids[leaves], label=label, table=labelled.table, seed=seed)


def ids_of_usual_rows(model: TableModel, rows: pa.Table) -> Ints:
    """`NOWHERE` for a row unlike any real one, on which the rules should spend nothing."""
    prepared, ids = apply_plan(model.metadata.plan, rows), np.full(len(rows), NOWHERE)
    leaves, is_within = model.locate(prepared.points)
    published = np.array(model.metadata.ids)[model.hierarchy.published]
    ids[prepared.accepted] = np.where(is_within, published[leaves], NOWHERE)
    return ids


def fit_rules(
    rows: pa.Table,
    plan: Plan,
    clusters: Ints,
    *,
    label: Callable[[pa.Table], Ints] | None = None,
    table: Parts | None = None,
    seed: int = 0,
) -> RuleList:
    """Rules that give these raw rows their `clusters`.

    `label` gives any rows their cluster's ID, or a negative number. Few rows are then joined by
    mixtures of them, so that the rules follow the model's borders and not the rows' accidents.

    If the rows are a sample, `table` holds them all. The SQL then reads cells that the sample
    lacks, such as a single NA among numbers.
    """
    ids, labels = np.unique(clusters, return_inverse=True)
    fitted, tested = _split(labels, seed)
    if not (columns := _columns_to_search(rows, plan, fitted, labels)):
        return RuleList(
            rules=[], default=None, clusters={}, agreement=None, fitted_rows=0, tested_rows=0
        )
    codes, answers = _codes(columns, dict.fromkeys(_names(plan), fitted)), labels[fitted]
    if label and len(ids) > 1 and (places := _mixed_rows(plan.used, fitted, seed)):
        mixed_ids = label(pa.table({name: rows[name].take(at) for name, at in places.items()}))
        is_known = np.isin(mixed_ids, ids)
        codes = np.vstack([codes, _codes(columns, places)[is_known]])
        answers = np.append(answers, np.searchsorted(ids, mixed_ids[is_known]))
    is_ordered = np.array([each.is_ordered for each in columns])
    found, default = fit_decision_list(codes, is_ordered, answers, seed)
    if plan.texts:  # Among so many words, some fit a few rows by chance.
        least = np.maximum(_LEAST_WORD_COVERAGE * np.bincount(answers), _LEAST_WORD_ROWS)
        found = [it for it in found if (answers[it.meets] == it.label).sum() >= least[it.label]]

    used = [columns[at] for at in sorted({at for rule in found for at, _ in rule.conditions})]
    _note_spellings([each for each in used if not isinstance(each, WordBins)], rows, table)
    codes, truth = _codes(columns, dict.fromkeys(_names(plan), tested)), labels[tested]
    rules, given = list[ClusterRule](), np.full(len(tested), default)
    for rule in reversed(found):
        meets = np.all([np.isin(codes[:, at], bins) for at, bins in rule.conditions], axis=0)
        given[meets] = rule.label
        conditions = [columns[at].condition(bins) for at, bins in _in_order(rule.conditions)]
        accuracy = _accuracy(meets, truth == rule.label).model_dump()
        rules.insert(0, ClusterRule(cluster=ids[rule.label], conditions=conditions, **accuracy))
    return RuleList(
        rules=rules,
        default=ids[default],
        clusters={id_: _accuracy(given == at, truth == at) for at, id_ in enumerate(ids.tolist())},
        agreement=_share(given == truth),
        fitted_rows=len(fitted),
        tested_rows=len(tested),
    )


def _names(plan: Plan) -> list[str]:
    """The columns that rules may read."""
    return [*(each.name for each in plan.scalars), *plan.texts]


def _columns_to_search(
    rows: pa.Table, plan: Plan, fitted: Ints, labels: Ints
) -> list[Bins | WordBins]:
    columns = [bins_of(each, rows[each.name], plan.missing_words) for each in plan.scalars]
    columns += scale_scores(columns, fitted)
    for each in columns:
        each.cut(fitted, labels)
    telling = _most_telling(_codes(columns, dict.fromkeys(plan.used, fitted)).T, labels[fitted])
    words = (word_bins(name, rows[name], fitted, labels) for name in plan.texts)
    return [*(columns[at] for at in telling), *chain.from_iterable(words)]


def _split(labels: Ints, seed: int) -> tuple[Ints, Ints]:
    """The rows to fit to, and those to measure on. Each cluster gives the same share to both."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    share = max(1 / _TESTED_ONE_IN, 1 - _FITTED_ROWS / len(labels))
    is_tested = np.floor((ranks + 1) * share) > np.floor(ranks * share)
    return np.sort(order[~is_tested]), np.sort(order[is_tested])


def _codes(columns: Sequence[Bins | WordBins], places: Places) -> Codes:
    return np.array([each.bins_at(places) for each in columns], np.uint8).T


def _mixed_rows(names: list[str], fitted: Ints, seed: int) -> Places | None:
    """New rows, each a fitted one with some cells of another. None if there are enough."""
    count = min(_FITTED_ROWS - len(fitted), 20 * len(fitted), _MIXED_CELLS // len(names))
    if count <= 0:
        return None
    random = np.random.default_rng(seed)
    own, other = random.choice(fitted, count), random.choice(fitted, count)
    return {name: np.where(random.random(count) < _SWAPPED_SHARE, other, own) for name in names}


def _most_telling(codes: Codes, labels: Ints) -> Ints:
    """The columns to search. Of too many, each cluster in turn takes the one that marks it best."""
    if len(codes) <= _MAX_COLUMNS:
        return np.arange(len(codes))
    k = labels.max() + 1
    counts = np.array([np.bincount(labels * BINS + each, minlength=k * BINS) for each in codes])
    below = counts.reshape(-1, k, BINS).cumsum(axis=2)
    shares = below / below[:, :, -1:]
    distances = np.abs(shares - below.sum(axis=1, keepdims=True) / len(labels)).max(axis=2)
    ranks = np.argsort(np.argsort(-distances, axis=0), axis=0).min(axis=1)
    return np.sort(np.argsort(ranks, kind="stable")[:_MAX_COLUMNS])


def _note_spellings(columns: list[Bins], rows: pa.Table, table: Parts | None) -> None:
    parts = table.map(partial(_find_spellings, columns)) if table and columns else []
    noted = set()  # Most parts spell their cells alike.
    for found in parts if table else [_spellings(columns, rows)]:
        for each, own in zip(columns, found, strict=True):
            if (key := (id(each), repr(own))) not in noted:
                noted.add(key)
                each.note(own)


def _find_spellings(columns: list[Bins], part: Part) -> list[Any]:
    return _spellings(columns, part.read(sorted({name for it in columns for name in it.sources})))


def _spellings(columns: list[Bins], block: pa.Table) -> list[Any]:
    return [each.spellings(block) for each in columns]


def _in_order(conditions: list[tuple[int, list[int]]]) -> list[tuple[int, list[int]]]:
    """A column's lower bound comes just before its upper one."""
    return sorted(conditions, key=lambda condition: (condition[0], -condition[1][-1]))


def _accuracy(meets: np.ndarray, is_own: np.ndarray) -> Accuracy:
    return Accuracy(
        precision=_share(is_own[meets]), coverage=_share(meets[is_own]), matched_rows=meets.sum()
    )


def _share(is_counted: np.ndarray) -> float | None:
    return round(float(is_counted.mean()), 4) if len(is_counted) else None
