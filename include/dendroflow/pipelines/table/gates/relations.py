"""Faults that show between columns: two swapped, or one reversed or out of step with its rows."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import LEAST_PAIRS, Change, Fault

_MOST_MOVED = 30
_MOST_COLUMNS = 1000
_LEFT = 0.25
"""Undoing a fault must leave under this part of the difference."""
_PERSISTENT = 0.7
_LEAST_CHANGE = 0.2
_STANDARD_ERRORS = 4.5


def relation_faults(changes: list[Change]) -> Iterator[Fault]:
    yield from _swapped_distributions(changes)
    # The correlations of a column that is nearly constant rest on a few rows.
    varied = [
        each for each in changes if each.is_ordered and stats.commonest(each.before)[1] < 0.95
    ][:_MOST_COLUMNS]
    if len(varied) > 1:
        yield from _swapped_by_id(varied)
        yield from _by_correlations(varied)


def swap(one: Change, other: Change, evidence: str = "") -> Fault:
    reason = (
        f"{one.name!r} and {other.name!r} have swapped{evidence}. {one.name!r}: "
        f"{one.before_and_after}. {other.name!r}: {other.before_and_after}"
    )
    return Fault("swapped", (one.name, other.name), reason)


def _swapped_distributions(changes: list[Change]) -> Iterator[Fault]:
    moved = [
        each
        for each in changes
        if each.has_moved(0.3) and not (each.step or each.is_unchanged_in_many)
        if each.persistence < _PERSISTENT
    ]
    for one, other in combinations(moved[:_MOST_MOVED], 2):
        left = stats.distance(one.before, other.after) + stats.distance(other.before, one.after)
        if bool(one.words) == bool(other.words) and left < _LEFT * (one.distance + other.distance):
            yield swap(one, other)


def _swapped_by_id(changes: list[Change]) -> Iterator[Fault]:
    """Each of the two now follows the other's earlier values far better than its own."""
    if len(changes[0].recurring[0]) < LEAST_PAIRS:
        return
    then, now = (
        stats.unit_ranks(np.column_stack([each.paired_rows[night] for each in changes]))
        for night in (0, 1)
    )
    misfit = 1 - then.T @ now
    follows = misfit + 1e-3 < np.minimum(2 * _LEFT * misfit.diagonal(), 1 - _PERSISTENT)
    for one, other in np.argwhere(np.triu(follows & follows.T, 1)):
        yield swap(changes[one], changes[other], " in the rows whose IDs recur")


def _by_correlations(changes: list[Change]) -> Iterator[Fault]:
    """Tries each repair on the column whose correlations changed most."""
    before, after = (
        stats.unit_ranks(np.column_stack(columns))
        for columns in zip(*((each.rows_before, each.rows_after) for each in changes), strict=True)
    )
    error = stats.standard_error(len(before), len(after))
    then, now = before.T @ before, after.T @ after
    for matrix in then, now:
        np.fill_diagonal(matrix, 0)

    def excess(differences: Floats) -> Floats:
        """The sum of squares of each row, less what chance gives."""
        return np.square(np.maximum(np.abs(differences) - error, 0)).sum(axis=-1)

    misfits = excess(now - then)
    at = int(np.argmax(misfits * [each.persistence < _PERSISTENT for each in changes]))
    change, partner = changes[at], int(np.abs(now - then)[at].argmax())
    is_clear = misfits[at] > max(_STANDARD_ERRORS * error, _LEAST_CHANGE - error) ** 2
    if not is_clear or change.persistence >= _PERSISTENT:
        return
    evidence = (
        f"its correlation with {changes[partner].name!r} went from {then[at, partner]:.2f} to "
        f"{now[at, partner]:.2f}"
    )
    # Row j: how far the two columns' correlations would be off, if this one had swapped with j.
    swapped = now - then[at], now[at] - then
    for differences in swapped:
        differences[:, at] = 0
        np.fill_diagonal(differences, 0)
    left = (excess(swapped[0]) + excess(swapped[1]) + 2 * excess((now - then)[at, :, None])) / (
        misfits + misfits[at]
    )
    left[at] = 1
    other = changes[left.argmin()]
    flip, shuffle = excess(now[at] + then[at]) / misfits[at], excess(now[at]) / misfits[at]
    best = min(left.min(), flip, shuffle * 2)
    blamed = (change, other) if best == left.min() else (change,)
    # A new mix of segments changes correlations too, but it also moves the other columns.
    rest = (each for each in changes if each not in blamed and not each.step)
    if best > _LEFT / 2 or any(each.has_moved(0.05, 0.01 / len(changes)) for each in rest):
        return
    if len(blamed) == 2:
        yield swap(change, other, f" ({change.name!r}: {evidence})")
    elif best == flip:
        yield change.fault("flipped", f"is reversed ({evidence})")
    elif not change.has_moved() and np.abs(then[at]).max() > 2 * _LEAST_CHANGE:
        yield change.fault("shuffled", f"no longer belongs to its rows ({evidence})")
