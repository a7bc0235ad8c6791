"""Whether earlier clusters stand against a new survey. They fall only to clear evidence.

A cluster that has lost nearly all its rows is dropped, and a group that a clear valley parts from
its cluster is added. The rest stay as they are, so a birth in one corner does not redraw the
others. Only once the rows have drifted can all be replaced: if one of their own valleys has clearly
filled, or a mixture is clearly better.
"""

from typing import NamedTuple

import numpy as np

from dendroflow.core.choice import rule
from dendroflow.core.choice.algorithms import Fit
from dendroflow.core.choice.assigners import Assigner, Gaussians, Nearest
from dendroflow.core.choice.survey import Survey
from dendroflow.core.choice.valleys import Terrain
from dendroflow.core.rows import Floats, Ints

_SAME = 0.99
"""Partitions that agree on this share of the rows are one answer."""
_NEAR = 0.95
_DWINDLED = 0.1
"""A cluster with less than this part of its earlier share has gone."""


class Incumbent(NamedTuple):
    labels: Ints
    """What the earlier model makes of the rows that were surveyed."""
    shares: Floats
    """Each cluster's share of the rows when it was fitted."""
    algorithm: str
    basis: rule.Basis
    assigner: Assigner | None
    """The earlier model, if these rows are still on its scales."""
    has_drifted: bool


def defend(incumbent: Incumbent, found: Survey, margin: float) -> Fit | None:
    """The earlier clusters brought up to date, or None if the survey's winner replaces them."""
    earlier, shares = incumbent.labels[found.used], incumbent.shares
    sizes = np.bincount(earlier, minlength=len(shares))
    alive = np.flatnonzero(sizes > _DWINDLED * shares * len(earlier))
    survivors = _only(alive, earlier, found.rows)
    labels = _with_births(survivors, found, margin)
    if labels.max() >= found.ks[-1]:
        labels = survivors
    k = int(labels.max()) + 1
    is_allowed = k in found.ks or (k == 1 and len(found.ks) > 1)
    if not is_allowed or not found.examined or _agree(labels, found.winner.labels):
        return None
    is_untouched = k == len(alive) == len(shares)
    if is_untouched and not incumbent.has_drifted:
        return Fit(incumbent.algorithm, labels, incumbent.assigner)
    refitted = found.fitter.mixture_from(labels)
    if incumbent.has_drifted and _lead(found, labels, incumbent.basis, refitted) > margin:
        return None
    if isinstance(incumbent.assigner, Gaussians) and not is_untouched:
        mixture = incumbent.assigner.keeping(alive)
        for born in range(len(alive), k):
            mixture = mixture.adding(found.rows[labels == born], (labels == born).mean())
        if _agree(labels, mixture(found.rows), _NEAR):
            return Fit(incumbent.algorithm, labels, mixture)
    if "mixture" in incumbent.algorithm and refitted and len(np.unique(refitted.labels)) == k:
        return refitted
    return Fit(incumbent.algorithm, labels)


def _cells(first: Ints, second: Ints) -> Ints:
    cells = np.zeros((first.max() + 1, second.max() + 1), dtype=np.int64)
    np.add.at(cells, (first, second), 1)
    return cells


def _agree(first: Ints, second: Ints, share: float = _SAME) -> bool:
    cells = _cells(first, second)
    is_paired = sorted(cells.argmax(axis=1)) == list(range(cells.shape[1]))
    return is_paired and bool(cells.max(axis=1).sum() >= share * len(first))


def _only(alive: Ints, labels: Ints, rows: Floats) -> Ints:
    """The rows of other clusters join the nearest that is alive."""
    stays, labels = np.isin(labels, alive), labels.copy()
    labels[~stays] = Nearest(rows[stays], labels[stays])(rows[~stays])
    return np.searchsorted(alive, labels)


def _with_births(labels: Ints, found: Survey, margin: float) -> Ints:
    """Gives a cluster to each clearly parted group that has none, if the winner does so too."""
    clear = rule.finest_of(found.examined, margin)
    if clear is None:
        return labels
    groups = found.fits[clear.name].labels
    homes = _cells(labels, groups).argmax(axis=1)
    born = np.setdiff1d(_cells(found.winner.labels, groups).argmax(axis=1), homes)
    grown = np.where(np.isin(groups, born), labels.max() + 1 + groups, labels)
    return np.unique(grown, return_inverse=True)[1]


def _lead(found: Survey, labels: Ints, basis: rule.Basis, refitted: Fit | None) -> float:
    """How clear the case against `labels` is, in standard errors past the rule's own bars."""
    best = next((one for one in found.examined if one.dips is not None), None)
    better_fit = -np.inf
    if best and refitted:
        better_fit = found.fitter.icl_lead(found.fits[best.name], refitted) - rule.VALLEY
    over_valleys = rule.mixture_lead(best, rule.finest_of(found.examined))
    is_coarser = found.winner.labels.max() < labels.max()
    if basis != "valleys" and labels.any():
        # The mixture's case may also have gone: its extra boundaries no longer dip.
        return max(better_fit, -over_valleys if is_coarser and best else -np.inf)
    filled = -np.inf
    if labels.any():
        filled = rule.VALLEY - Terrain(found.fitter.probes).boundaries(labels).depth.min()
    return max(
        filled, min(better_fit, over_valleys) if found.verdict.basis == "mixture" else -np.inf
    )
