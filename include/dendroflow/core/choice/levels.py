"""Up to three nested partitions that each hold up, around the chosen one."""

from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.choice.agreement import Support
from dendroflow.core.choice.confidence import Resamples, confidence
from dendroflow.core.choice.evaluation import Evaluation
from dendroflow.core.choice.partitions import contingency, numbered
from dendroflow.core.choice.rule import most_clusters
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.rows import Floats, Ints

MOST_LEVELS = 3
_TRIED_AT_EACH_K = 4
_LIKENESS_COST, _TOO_ALIKE = 0.5, 0.8
"""A level must add something to those that there are."""
_LEAST_AGREEMENT, _LEAST_STABILITY = 0.45, 0.7
_SOME_DIP, _CLEAR_DIP = 0.95, 0.75
"""The bar for the ratio of a level's new boundaries, and that inside clusters with valleys."""
_TRIALS = 4
_FINER_THAN_CLASSES = 2.5
_LEAST_ROWS, _LEAST_SHARE = 5, 0.005


class Level(NamedTuple):
    labels: Ints
    """A cluster, from 0, for each evaluated row."""
    confidence: float
    """From 0 to 1."""
    stability: Floats
    """For each cluster, from 0 to 1."""


class _Option(NamedTuple):
    fit: Clustering
    k: int
    """That of the candidate which it was made from."""
    support: Support


def levels_around(
    found: Evaluation, chosen: Level, resamples: Resamples
) -> tuple[list[Level], int]:
    """The levels, coarsest first, and the place of `chosen` among them."""
    levels = [chosen]
    while found.ensemble and chosen.labels.any() and len(levels) < MOST_LEVELS:
        options = _options(found, [each.labels for each in levels])[:_TRIALS]
        measured = (_if_stable(option, levels[-1].labels, resamples) for option in options)
        if not (level := next(filter(None, measured), None)):
            break
        levels = sorted([*levels, level], key=lambda each: each.labels.max())
    return levels, next(at for at, each in enumerate(levels) if each is chosen)


def _options(found: Evaluation, levels: list[Ints]) -> list[_Option]:
    """Further levels that other families find too, and that are no mere slices: the best first."""
    assert found.ensemble
    fits, ks = [], []
    most = _FINER_THAN_CLASSES * most_clusters(found.fitter, found.fits)
    known = np.max([found.ensemble.likeness(labels) for labels in levels], axis=0)
    new = (one for one, it in zip(found.examined, known, strict=True) if it < _TOO_ALIKE)
    by_k = sorted(
        (one for one in new if one.k <= most), key=lambda one: (one.k, -_merit(one.support))
    )
    for k, alike in groupby(by_k, key=lambda one: one.k):
        for fit in (found.fits[one.name] for one in islice(alike, _TRIED_AT_EACH_K)):
            labels = _nested(numbered(fit.labels), levels, found.rows)
            if labels.max() + 1 in found.ks and all(0 < labels.max() != it.max() for it in levels):
                fits.append(Clustering(fit.algorithm, labels))
                ks.append(k)
    if not fits:
        return []
    likeness = rand_indexes(np.array([fit.labels for fit in fits]), np.array(levels)).max(axis=1)
    bar = _CLEAR_DIP if found.selection.basis == "valleys" else _SOME_DIP
    merits = {}
    for at, support in enumerate(found.ensemble.supports(fits)):
        ratios = support.ratios[_new_parts(fits[at].labels, levels[-1])[: len(support.ratios)]]
        is_new, dips = likeness[at] < _TOO_ALIKE, not len(ratios) or ratios.mean() < bar
        if is_new and dips and support.agreement >= _LEAST_AGREEMENT:
            merits[at] = _merit(support) - _LIKENESS_COST * likeness[at], support
    order = sorted(merits, key=lambda at: -merits[at][0])
    return [_Option(fits[at], ks[at], merits[at][1]) for at in order]


def _merit(support: Support) -> float:
    """Another level's boundaries need not be as clear as the recommended one's."""
    return (support.score + support.agreement) / 2


def _if_stable(option: _Option, finest: Ints, resamples: Resamples) -> Level | None:
    (algorithm, labels, *_), k, support = option
    recurrence = resamples.recurrence(labels, algorithm, k)
    is_part = _new_parts(labels, finest)
    if (
        recurrence.stability[is_part] if is_part.any() else recurrence.stability
    ).mean() < _LEAST_STABILITY:
        return None
    return Level(labels, confidence(recurrence, 1, support.agreement), recurrence.stability)


def _new_parts(labels: Ints, finest: Ints) -> NDArray[np.bool_]:
    """Which clusters come from dividing one of the finest level."""
    cells = contingency(labels, finest) > 0
    return np.asarray(cells[:, cells.sum(axis=0) > 1].any(axis=1))


def _nested(labels: Ints, levels: list[Ints], rows: Floats) -> Ints:
    """The partition nearest to `labels` that fits above, between or below the levels."""
    k, finer = labels.max(), [each for each in levels if each.max() > labels.max()]
    if not finer:
        return _parts(levels[-1], labels, rows)
    merged = contingency(finer[0], labels).argmax(axis=1)[finer[0]]
    if coarser := [each for each in levels if each.max() < finer[0].max()]:
        merged = coarser[-1] * (k + 1) + merged
    return numbered(merged)


def _parts(parents: Ints, labels: Ints, rows: Floats) -> Ints:
    """Each parent, divided by `labels`. Slivers join the nearest part."""
    cells = contingency(parents, labels)
    is_part = cells >= np.maximum(max(_LEAST_ROWS, _LEAST_SHARE * len(rows)), cells.sum(axis=0) / 3)
    parts = np.where(is_part[parents, labels], labels, -1)
    for parent in np.unique(parents[parts < 0]):
        own = parents == parent
        is_divided = is_part[parent].sum() > 1
        parts[own] = fill_unlabelled(rows[own], parts[own]) if is_divided else 0
    return numbered(parents * (labels.max() + 1) + parts)
