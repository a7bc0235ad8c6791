"""A batch may be any part of the table, such as one segment. Which faults still count?"""

import numpy as np

from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import Change, Fault

_UNSEEN_ROWS, _EXTREME_ROWS = 0.1, 0.25
_COMMON = 0.02
_MARGIN = 0.05
_CHANCE = 0.01


def beyond_selection(faults: list[Fault], changes: list[Change]) -> list[Fault]:
    """The faults that no choice among the fitted rows explains."""
    by_name = {each.name: each for each in changes}
    filled = {name for each in faults if each.gate == "spike" for name in each.columns}

    def counts(fault: Fault) -> bool:
        own = [by_name[name] for name in fault.columns]
        blamed = filled if fault.gate == "spike" else fault.columns
        others = [each for each in changes if each.name not in blamed and not each.step]
        if any(_is_unseen(each, fault.value) or _has_changed(each) for each in own):
            return True
        is_random = not any(each.has_moved(0.05, _CHANCE / len(others)) for each in others)
        return is_random and not _may_be_chosen_by(own[0], fault, others)

    return list(filter(counts, faults))


def _is_unseen(change: Change, value: float | None) -> bool:
    """Whether the faulty value, or a good part of all values, is unlike any that was fitted."""
    before, after = change.before, change.after
    if change.words:
        is_unseen = ~np.isin(after, before)
    else:
        margin, least = _MARGIN * np.ptp(before), np.abs(before[before != 0]).min(initial=np.inf)
        is_unseen = (after < before[0] - margin) | (after > before[-1] + margin + change.step)
        is_unseen |= (after < 0) & (before[0] >= 0)
        is_unseen |= (after != 0) & (np.abs(after) < least / 2)
    if is_unseen[after == value].any():
        return True
    part = is_unseen.mean()
    return part >= _UNSEEN_ROWS * stats.share(after != 0) and stats.has_risen(
        0, part, len(before), len(after)
    )


def _has_changed(change: Change) -> bool:
    """Whether recurring IDs came back altered, yet in the same order or its reverse."""
    return abs(change.persistence) > 0.9 and not (change.is_unchanged_in_many or change.step)


def _may_be_chosen_by(column: Change, fault: Fault, others: list[Change]) -> bool:
    """Whether a filter on this column gives such values, and leaves the others as they were."""
    if fault.value is not None:
        is_possible = stats.share(column.before == fault.value) >= _COMMON
    else:
        low, high = np.quantile(column.before, [0.005, 0.995])
        extreme = stats.share((column.after < low) | (column.after > high))
        is_possible = fault.gate in ("rescaled", "shifted") and extreme < _EXTREME_ROWS
    ordered = [each for each in others if each.is_ordered]
    if not (is_possible and ordered and column.is_ordered):
        return is_possible
    ranks = stats.unit_ranks(np.column_stack([each.rows_before for each in (column, *ordered)]))
    expected = np.abs(ranks[:, 0] @ ranks[:, 1:]).max() * column.distance / 2
    return bool(expected < max(0.1, stats.chance_distance(column.before, column.after)))
