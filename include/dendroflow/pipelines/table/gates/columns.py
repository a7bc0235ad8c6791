"""Faults of one whole column. Each check takes its gate's limit."""

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import Change, Fault, figure

# A fault moves all of these. A segment that comes or goes leaves one end where it was.
_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_NARROW = 0.4
"""A column is narrow for a factor that moves its distribution this far."""
_MOST_PAIRS, _LEAST_ROWS = 0.8, 8
_REVERSED, _PERSISTENT = -0.7, 0.5
_FAR = 10
"""In lengths of the earlier range."""


def constant(change: Change, _: float) -> Fault | None:
    value, then = change.after[0], change.pairs[0]
    if value != change.after[-1] or (change.is_paired and (then == value).all()):
        return None
    held = stats.share(change.before == value)
    if stats.has_risen(held, 1, len(change.before), len(change.after)):
        return change.fault("constant", "has gone constant", value)
    return None


def recoded(change: Change, limit: float) -> Fault | None:
    """Values gave way to new ones, or the recurring IDs traded theirs one for one."""
    if not change.is_discrete or change.step:
        return None
    before, after, (then, now) = change.before, change.after, change.pairs
    gone, new = ~np.isin(before, after), ~np.isin(after, before)
    is_replaced = (
        max(gone.mean(), new.mean()) > limit
        and stats.has_risen(0, gone.mean(), len(after), len(before))
        and stats.has_risen(0, new.mean(), len(before), len(after))
    )
    # A segment may die and another be born. Then no recurring ID has changed.
    if is_replaced and not (change.is_paired and stats.share(then != now) < limit / 2):
        what = (
            f"no longer has {_listed(change, before[gone])}, and has {_listed(change, after[new])}"
        )
        return change.fault("recoded", what)
    if not (change.words and change.is_paired):
        return None
    if stats.share(~np.isin(then, after)) > limit:
        return change.fault("recoded", f"no longer has {_listed(change, before[gone])}")
    successors = {each: _successor(now[then == each]) for each in np.unique(then)}
    left = {
        old for old, successor in successors.items() if successor != old and not np.isnan(successor)
    }
    traded = sorted(old for old in left if successors[old] in left)
    if stats.share(np.isin(then, traded)) > limit:
        moves = (
            f"{change.shown(old)} became {change.shown(successors[old])}" for old in traded[:3]
        )
        return change.fault("recoded", f"is recoded ({', '.join(moves)})")
    return None


def flipped(change: Change, _: float) -> Fault | None:
    if not change.is_ordered:
        return None
    if change.persistence < _REVERSED:
        return change.fault("flipped", "is reversed for the IDs that recur")
    if change.persistence > _PERSISTENT or change.step or not change.has_moved(_NARROW):
        return None
    for what, pivot in ("has changed sign", 0), ("is reversed", change.before[[0, -1]].sum()):
        if stats.distance(change.before, pivot - change.after) < change.distance / 4:
            return change.fault("flipped", what)
    return None


def rescaled(change: Change, limit: float) -> Fault | None:
    if change.words:
        return None
    if fault := _rescaled_by_id(change, limit):
        return fault
    before, after = (np.abs(each[each != 0]) for each in (change.before, change.after))
    if not (len(before) and len(after) and _may_have_moved_whole(change)):
        return None
    # A factor leaves the share of zeros as it was.
    zeros = abs(len(before) / len(change.before) - len(after) / len(change.after))
    if zeros > max(0.1, stats.chance_distance(change.before, change.after)):
        return None
    ratios = np.log(np.quantile(after, _QUANTILES)) - np.log(np.quantile(before, _QUANTILES))
    size, moved = _common_size(ratios), stats.distance(before, after)
    # A season may double a wide column, but does not treble it.
    is_large = size >= np.log(limit) and (moved >= _NARROW or size >= 3 * np.log(limit))
    if is_large and moved > stats.chance_distance(before, after):
        return change.fault("rescaled", f"is {_times(np.exp(np.median(ratios)))}")
    return None


def shifted(change: Change, limit: float) -> Fault | None:
    if change.words or not _may_have_moved_whole(change) or not change.has_moved():
        return None
    moves = np.quantile(change.after, _QUANTILES) - np.quantile(change.before, _QUANTILES)
    if _common_size(moves) >= limit * change.spread > 0:
        return change.fault("shifted", f"has moved by {figure(np.median(moves))}")
    return None


def out_of_range(change: Change, limit: float) -> Fault | None:
    """Some of the rows, such as one source's, in another unit."""
    if change.words or change.step or not change.spread:
        return None
    low, high = np.quantile(change.before, [0.01, 0.99])
    reach = _FAR * ((high - low) or np.ptp(change.before))
    then, now = (
        stats.share((each < low - reach) | (each > high + reach))
        for each in (change.before, change.after)
    )
    if now - then > limit and stats.has_risen(then, now, len(change.before), len(change.after)):
        return change.fault("out_of_range", f"is far outside its range in {now:.0%} of the rows")
    return None


def _rescaled_by_id(change: Change, limit: float) -> Fault | None:
    """Nearly all recurring IDs changed by one factor, or a twentieth by one power of ten."""
    then, now = change.pairs
    has_ratio = np.sign(then) * np.sign(now) > 0
    if not has_ratio.any() or change.step:
        return None
    powers = np.log10(np.abs(now[has_ratio])) - np.log10(np.abs(then[has_ratio]))
    common = [(np.median(powers), 0.02, _MOST_PAIRS)]
    common += [(power, 0.002, 0.05) for power in (-3, -2, 2, 3)]
    for power, tolerance, least in common:
        part = stats.share(np.abs(powers - power) < tolerance)
        is_many = part >= least and part * len(powers) >= _LEAST_ROWS
        if is_many and abs(power) > np.log10(limit) + 1e-3:
            what = f"is {_times(10.0**power)} for {part:.0%} of the IDs that recur"
            return change.fault("rescaled", what)
    return None


def _may_have_moved_whole(change: Change) -> bool:
    is_spike = stats.commonest(change.after)[1] > stats.commonest(change.before)[1] + 0.3
    return not (change.step or change.is_unchanged_in_many or is_spike)


def _common_size(moves: Floats) -> float:
    """The size of the quantiles' median move, if all of them went a good part of that way."""
    middle = float(np.median(moves))
    return abs(middle) if (moves * np.sign(middle) >= abs(middle) / 3).all() else 0.0


def _successor(values: Floats) -> float:
    """The value that nearly all of these rows hold, or NaN."""
    value, part = stats.commonest(values)
    return value if part >= _MOST_PAIRS and len(values) >= 5 else np.nan


def _times(factor: float) -> str:
    rounded = figure(float(f"{max(factor, 1 / factor):.2g}"))
    return f"about {rounded} times {'as large' if factor > 1 else 'smaller'}"


def _listed(change: Change, values: Floats) -> str:
    distinct, counts = np.unique(values, return_counts=True)
    return " or ".join(map(change.shown, distinct[np.argsort(-counts, kind="stable")[:3]]))
