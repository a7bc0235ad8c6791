"""Up to three nested partitions that each hold up, around the chosen one."""

from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.choice.agreement import Ensemble, Support
from dendroflow.core.choice.confidence import Resamples, confidence
from dendroflow.core.choice.density_rule import Candidate
from dendroflow.core.choice.evaluation import Evaluation
from dendroflow.core.choice.partitions import contingency, numbered
from dendroflow.core.choice.rule import most_clusters
from dendroflow.core.choice.vectors import agreement_with_kmeans
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.rows import Floats, Ints

MOST_LEVELS = 3
_TRIED_AT_EACH_K = 4
_LIKENESS_COST, _TOO_ALIKE = 0.5, 0.8
"""A level must add something to those that there are."""
_LEAST_AGREEMENT, _LEAST_STABILITY = 0.45, 0.7
_MIXTURE_AGREEMENT = 0.7
"""With this much, the best mixture needs no dips: clusters of unequal spread have none."""
_SOME_DIP, _CLEAR_DIP = 0.95, 0.75
"""The bar for the ratio of a level's new boundaries, and that inside clusters with valleys."""
_TRIALS, _VECTOR_TRIALS, _LEVEL_FACTOR = 4, 2, 2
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
    merit: float


def levels_around(
    found: Evaluation, chosen: Level, resamples: Resamples
) -> tuple[list[Level], int]:
    """The levels, coarsest first, and the place of `chosen` among them."""
    levels = [chosen]
    while found.ensemble and chosen.labels.any() and len(levels) < MOST_LEVELS:
        options = _options(found, found.ensemble, [each.labels for each in levels])[:_TRIALS]
        measured = (_if_stable(option, levels[-1].labels, resamples) for option in options)
        if not (level := next(filter(None, measured), None)):
            break
        levels = sorted([*levels, level], key=lambda each: each.labels.max())
    return levels, next(at for at, each in enumerate(levels) if each is chosen)


def vector_levels_around(
    found: Evaluation, chosen: Level, resamples: Resamples
) -> tuple[list[Level], int]:
    """For wide vectors: the best much coarser and much finer candidate, if they come back."""
    levels, k = [chosen], chosen.labels.max() + 1
    coarser = [one for one in found.examined if 1 < one.k <= k / _LEVEL_FACTOR]
    finer = [one for one in found.examined if one.k >= k * _LEVEL_FACTOR]
    for candidates in (coarser, finer) if found.selection.basis == "neighbours" and k > 1 else ():
        for one in sorted(candidates, key=lambda one: -one.support.score)[:_VECTOR_TRIALS]:
            fit = found.fits[one.name]
            labels = _nested(fit.labels, [chosen.labels], found.rows)
            is_new = rand_indexes(labels[None], chosen.labels[None]).item() < _TOO_ALIKE
            if not (is_new and labels.any() and labels.max() + 1 in found.ks):
                continue
            support = one.support._replace(agreement=agreement_with_kmeans(found.fitter, labels))
            option = _Option(Clustering(fit.algorithm, labels), one.k, support, support.score)
            if level := _if_stable(option, chosen.labels, resamples):
                levels.append(level)
                break
    levels.sort(key=lambda each: each.labels.max())
    return levels, next(at for at, each in enumerate(levels) if each is chosen)


def _options(found: Evaluation, ensemble: Ensemble, levels: list[Ints]) -> list[_Option]:
    """Further levels that are new and hold up, the best first."""
    sources, fits = [], []
    for one in _shortlist(found, ensemble, levels):
        fit = found.fits[one.name]
        labels = _nested(numbered(fit.labels), levels, found.rows)
        if labels.max() + 1 in found.ks and all(0 < labels.max() != it.max() for it in levels):
            sources.append(one)
            fits.append(Clustering(fit.algorithm, labels))
    if not fits:
        return []
    likeness = rand_indexes(np.array([fit.labels for fit in fits]), np.array(levels)).max(axis=1)
    options = []
    for one, fit, support, like in zip(
        sources, fits, ensemble.supports(fits), likeness, strict=True
    ):
        is_mixture = one.dips is not None and support.agreement >= _MIXTURE_AGREEMENT
        if like < _TOO_ALIKE and (is_mixture or _holds_up(found, fit.labels, support, levels)):
            merit = support.score - _LIKENESS_COST * like
            options.append(_Option(fit, one.k, support, merit))
    return sorted(options, key=lambda option: -option.merit)


def _shortlist(found: Evaluation, ensemble: Ensemble, levels: list[Ints]) -> list[Candidate]:
    """The best few new candidates at each k, and the best mixture."""
    most = _FINER_THAN_CLASSES * most_clusters(found.fitter, found.fits)
    known = np.max([ensemble.likeness(labels) for labels in levels], axis=0)
    new = [one for one, it in zip(found.examined, known, strict=True) if it < _TOO_ALIKE]
    new.sort(key=lambda one: (one.k, one.dips is None, -one.support.score))
    by_k = groupby((one for one in new if one.k <= most), key=lambda one: one.k)
    return [one for _, alike in by_k for one in islice(alike, _TRIED_AT_EACH_K)]


def _holds_up(found: Evaluation, labels: Ints, support: Support, levels: list[Ints]) -> bool:
    """Other families must find it, and the clusters that it adds must be no mere slices."""
    ratios = support.ratios[_new_parts(labels, levels[-1])[: len(support.ratios)]]
    bar = _CLEAR_DIP if found.selection.basis == "valleys" else _SOME_DIP
    return support.agreement >= _LEAST_AGREEMENT and (not len(ratios) or ratios.mean() < bar)


def _if_stable(option: _Option, finest: Ints, resamples: Resamples) -> Level | None:
    (algorithm, labels, *_), k, support, _ = option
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
