"""The rule that picks among candidates: by densities where they can be seen, else by agreement.

In few dimensions, valleys and mixtures see shapes that most families miss, so their answer
stands unless it is a mixture's tiling of a group. In more, they fade, and the partition with the
best score from `agreement` wins. Without a valley, clusters must first beat a reference.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.choice import density_rule
from dendroflow.core.choice.agreement import lead
from dendroflow.core.choice.density_rule import NEARLY_ALL, Candidate, KSelection
from dendroflow.core.choice.partitions import numbered, refines
from dendroflow.core.choice.structure import dip_lead, gap_lead
from dendroflow.core.rows import Floats, Ints

_FEW_ROWS = 20
"""Too few for a reference."""
_FEW_DIMENSIONS, _THEIR_SHARE = 3, 0.95
_TILING = 0.3
"""A mixture with this much less agreement than a partition that it refines is a tiling of it."""
_WELL_AGREED, _NEARLY_AS_WELL = 0.8, 0.2
_CLEARLY_AGREED, _CLEAR_DIP = 0.85, 0.6
_FAINT = 1.0
_UNEQUAL_UNITS = 3
_MOST, _SAME = 0.7, 0.98
"""Valleys that leave most rows in one cluster say nothing against a division of it."""
_CURVED = 0.85
"""Valleys whose clusters dip less than this along straight lines lie between curved shapes."""


def decide(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], candidates: Sequence[Candidate]
) -> KSelection:
    dense = density_rule.decide(candidates)
    if len(fitter.rows) <= _FEW_ROWS and fitter.has_densities:
        return dense
    agreed, structure = _best_agreed(fitter, fits, candidates)
    assert agreed.winner
    by_valleys = density_rule.decide([one._replace(dips=None) for one in candidates])
    if structure <= 0 and not _is_finding(by_valleys.winner):
        return KSelection(None, "no structure", agreed.winner, min(-structure, by_valleys.margin))
    if structure <= 0:
        return by_valleys
    dense = _finer_mixture(dense, candidates) or dense
    chosen = dense if _stands(fitter, fits, dense, agreed.winner) else agreed
    if not by_valleys.winner:
        is_close = structure < chosen.margin
        return chosen._replace(runner_up=None, margin=structure) if is_close else chosen
    if chosen is agreed and _outranks(fits, by_valleys.winner, agreed.winner):
        return by_valleys
    return chosen


def _is_finding(valleys: Candidate | None) -> bool:
    """Chance leaves gaps in a thin tail, so a few rows must also lie well apart."""
    if valleys is None:
        return False
    return valleys.largest_share <= NEARLY_ALL or valleys.support.ratios.max() < 1


def _best_agreed(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], candidates: Sequence[Candidate]
) -> tuple[KSelection, float]:
    """Also says how far the rows beat a table without clusters, in standard errors."""
    most = most_clusters(fitter, fits)
    candidates = [one for one in candidates if one.k <= most]
    agreed = by_agreement(candidates)
    assert agreed.winner
    labels = fits[agreed.winner.name].labels
    dividing = [one for one in candidates if one.largest_share <= NEARLY_ALL]
    if agreed.winner.largest_share > NEARLY_ALL and dividing:
        # Every family finds a few far rows, which must not hide the clusters of the rest.
        rest, is_rest = by_agreement(dividing), labels == np.bincount(labels).argmax()
        assert rest.winner
        parts = fits[rest.winner.name].labels[is_rest]
        if (structure := _structure_lead(fitter, fitter.rows[is_rest], parts)) > 0:
            return rest, structure
    return agreed, _structure_lead(fitter, fitter.rows, labels)


def by_agreement(candidates: Sequence[Candidate]) -> KSelection:
    best = max(candidates, key=lambda one: one.support.score)
    others = (one for one in candidates if one.k != best.k)
    runner_up = max(others, key=lambda one: one.support.score, default=None)
    margin = lead(best.support, runner_up.support) if runner_up else np.inf
    return KSelection(best, "agreement", runner_up, margin)


def is_clear(candidate: Candidate) -> bool:
    """Whether nearly every family finds it, and each of its boundaries dips."""
    support = candidate.support
    return support.agreement >= _CLEARLY_AGREED and support.ratios.max() < _CLEAR_DIP


def most_clusters(fitter: Fitter, fits: Mapping[Hashable, Clustering]) -> float:
    """Any combination of categories lies apart. Once they are independent, nothing is left."""
    classes = [fit for fit in fits.values() if fit.algorithm == "latent_classes"]
    if fitter.has_densities or not classes:
        return np.inf
    return int(min(classes, key=lambda fit: fit.bic).labels.max()) + 1


def _structure_lead(fitter: Fitter, rows: Floats, labels: Ints) -> float:
    rng = np.random.default_rng(fitter.seed)
    spreads = rows.std(axis=0)
    views, own = [rows], spreads[fitter.measured]
    if fitter.has_densities and own.max() > _UNEQUAL_UNITS * np.median(own):
        # k-means would see only the columns in the largest units.
        views.append(rows / np.where(spreads > 0, spreads, 1))
    return max(dip_lead(rows, numbered(labels), rng), *(gap_lead(view, rng) for view in views))


def _finer_mixture(dense: KSelection, candidates: Sequence[Candidate]) -> KSelection | None:
    """The best mixture needs no dips to divide faint, straight valleys if families prefer it."""
    mixture = next((one for one in candidates if one.dips is not None and one.icl < 0), None)
    valleys = dense.winner
    if not mixture or not valleys or mixture.k <= valleys.k or not _is_straight(valleys):
        return None
    if valleys.clearance > _FAINT:
        return None
    if mixture.support.agreement < max(_CLEARLY_AGREED, valleys.support.agreement):
        return None
    return KSelection(mixture, "mixture", valleys, 0.0)


def _is_straight(valleys: Candidate) -> bool:
    return bool(valleys.support.ratios.max() < _CURVED)


def _stands(
    fitter: Fitter, fits: Mapping[Hashable, Clustering], dense: KSelection, agreed: Candidate
) -> bool:
    """Whether the densities' answer holds against the best agreed one."""
    if (own := dense.winner) is None:
        return False
    behind = agreed.support.agreement - own.support.agreement
    if dense.basis == "valleys":
        is_divided = agreed.k > own.k and _is_straight(own) and is_clear(agreed)
        leaves_rest = own.largest_share > NEARLY_ALL >= agreed.largest_share
        return _has_few_dimensions(fitter.model_rows) and not (is_divided or leaves_rest)
    if _has_few_dimensions(fitter.model_rows):
        return behind < _TILING or not refines(fits[own.name].labels, fits[agreed.name].labels)
    is_agreed = own.support.agreement >= _WELL_AGREED and behind < _NEARLY_AS_WELL
    return is_agreed and own.k > agreed.k


def _outranks(fits: Mapping[Hashable, Clustering], valleys: Candidate, agreed: Candidate) -> bool:
    """Clear valleys may only be divided further, and not even that between curved shapes."""
    own, other = fits[valleys.name].labels, fits[agreed.name].labels
    if valleys.largest_share > _MOST:
        return refines(own, other, _SAME)
    is_divided = agreed.k > valleys.k and refines(other, own)
    return not is_divided or valleys.support.dip > _CURVED


def _has_few_dimensions(rows: Floats) -> bool:
    spreads = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2
    return bool(spreads[:_FEW_DIMENSIONS].sum() >= _THEIR_SHARE * spreads.sum())
