"""Keeps the previous clusters unless the new fit wins by `margin`.

A cluster that has lost nearly all its rows is dropped, and a group that a clear valley parts from
its cluster is added. The rest stay as they are. Only once the rows have drifted can all be
replaced: if one of their own valleys has clearly filled, or a mixture or an agreed partition
is clearly better.
"""

from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.algorithms.mixtures import icl_lead, mixture_from
from dendroflow.core.choice import density_rule
from dendroflow.core.choice.agreement import lead
from dendroflow.core.choice.evaluation import Evaluation
from dendroflow.core.choice.partitions import contingency, numbered
from dendroflow.core.choice.valleys import BoundaryScorer
from dendroflow.core.models import ClusterModel, Gaussians
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.rows import Floats, Ints

_SAME = 0.99
"""Partitions that agree on this share of the rows are one answer."""
_NEAR = 0.95
_LEAST_SHARE = 0.1
"""A cluster with less than this part of its earlier share has gone."""


class PreviousClusters(NamedTuple):
    labels: Ints
    """What the earlier model makes of the rows that were evaluated."""
    shares: Floats
    """Each cluster's share of the rows when it was fitted."""
    algorithm: str
    basis: density_rule.Basis
    model: ClusterModel | None
    """The earlier model, if these rows are still on its scales."""
    has_drifted: bool


def update_previous_clusters(
    previous: PreviousClusters, found: Evaluation, margin: float
) -> Clustering | None:
    """The earlier clusters brought up to date, or None if the new winner replaces them."""
    earlier, shares = previous.labels[found.used], previous.shares
    kept = surviving(earlier, shares)
    remaining = _only(kept, earlier, found.rows)
    labels = _with_new_clusters(remaining, found, margin)
    if labels.max() >= found.ks[-1]:
        labels = remaining
    k = int(labels.max()) + 1
    is_allowed = k in found.ks or (k == 1 and len(found.ks) > 1)
    if not is_allowed or not found.examined or _agree(labels, found.winner.labels):
        return None
    is_untouched = k == len(kept) == len(shares)
    if is_untouched and not previous.has_drifted:
        return Clustering(previous.algorithm, labels, previous.model)
    refitted = mixture_from(found.fitter, labels)
    if previous.has_drifted and _lead(found, labels, previous.basis, refitted) > margin:
        return None
    if isinstance(previous.model, Gaussians) and not is_untouched:
        mixture = previous.model.keeping(kept)
        for added in range(len(kept), k):
            mixture = mixture.adding(found.rows[labels == added], (labels == added).mean())
        if _agree(labels, mixture.predict(found.rows), _NEAR):
            return Clustering(previous.algorithm, labels, mixture)
    if "mixture" in previous.algorithm and refitted and len(np.unique(refitted.labels)) == k:
        return refitted
    return Clustering(previous.algorithm, labels, previous.model if is_untouched else None)


def surviving(labels: Ints, shares: Floats) -> Ints:
    """The earlier clusters that still have rows enough."""
    sizes = np.bincount(labels, minlength=len(shares))
    return np.flatnonzero(sizes > _LEAST_SHARE * shares * len(labels))


def _agree(first: Ints, second: Ints, share: float = _SAME) -> bool:
    cells = contingency(first, second)
    is_paired = sorted(cells.argmax(axis=1)) == list(range(cells.shape[1]))
    return is_paired and bool(cells.max(axis=1).sum() >= share * len(first))


def _only(kept: Ints, labels: Ints, rows: Floats) -> Ints:
    """The rows of other clusters join the nearest that is kept."""
    filled = fill_unlabelled(rows, np.where(np.isin(labels, kept), labels, -1))
    return np.searchsorted(kept, filled)


def _with_new_clusters(labels: Ints, found: Evaluation, margin: float) -> Ints:
    """Gives a cluster to each clearly parted group that has none, if the winner does so too."""
    clear = density_rule.finest_of(found.examined, margin)
    if clear is None:
        return labels
    groups = found.fits[clear.name].labels
    homes = contingency(labels, groups).argmax(axis=1)
    added = np.setdiff1d(contingency(found.winner.labels, groups).argmax(axis=1), homes)
    grown = np.where(np.isin(groups, added), labels.max() + 1 + groups, labels)
    return numbered(grown)


def _lead(
    found: Evaluation, labels: Ints, basis: density_rule.Basis, refitted: Clustering | None
) -> float:
    """How strong the evidence against `labels` is, in standard errors past the rule's own bars."""
    winner, now = found.selection[:2]
    if not labels.any() and (not winner or now == "agreement"):
        return found.selection.margin if winner else -np.inf
    if (
        found.ensemble
        and labels.any()
        and (basis in ("agreement", "no structure") or not found.fitter.has_densities)
    ):
        if not winner:
            return found.selection.margin
        return lead(*found.ensemble.supports([found.winner, Clustering("", labels)]))
    best = next((one for one in found.examined if one.dips is not None), None)
    better_fit = -np.inf
    if best and refitted:
        better_fit = icl_lead(found.fitter, found.fits[best.name], refitted) - density_rule.VALLEY
    over_valleys = density_rule.mixture_lead(best, density_rule.finest_of(found.examined))
    is_coarser = found.winner.labels.max() < labels.max()
    if basis != "valleys" and labels.any():
        # The evidence for the mixture may also have gone: its extra boundaries no longer dip.
        return max(better_fit, -over_valleys if is_coarser and best else -np.inf)
    filled = -np.inf
    if labels.any():
        filled = (
            density_rule.VALLEY - BoundaryScorer(found.fitter.links).boundaries(labels).depth.min()
        )
    return max(
        filled, min(better_fit, over_valleys) if found.selection.basis == "mixture" else -np.inf
    )
