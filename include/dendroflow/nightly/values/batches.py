"""A batch may be any part of the table, such as one segment. Which faults still count?"""

import numpy as np

from dendroflow.nightly.values.changes import Change, Fault
from dendroflow.nightly.values.statistics import share

_ODD_ROWS = 0.25
_UNSEEN_ROWS = 0.1
_COMMON = 0.02
_MARGIN = 0.05


def beyond_selection(faults: list[Fault], changes: list[Change], odd: float) -> list[Fault]:
    """The faults that no choice among the fitted rows explains. `odd` is a share of the rows."""
    if odd >= _ODD_ROWS:
        return faults
    if not changes:  # The model has no reference, so only a new word is sure to be new.
        return [fault for fault in faults if fault.gate == "recoded"]
    by_name = {each.name: each for each in changes}
    return [
        fault
        for fault in faults
        if any(_is_unseen(by_name[name]) or _has_changed(by_name[name]) for name in fault.columns)
        or _is_alone(fault, faults, by_name)
    ]


def _is_unseen(change: Change) -> bool:
    before, after = change.before, change.after
    if change.words:
        return share(~np.isin(after, before)) >= _UNSEEN_ROWS
    margin, least = _MARGIN * np.ptp(before), np.abs(before[before != 0]).min(initial=np.inf)
    is_outside = (after < before[0] - margin) | (after > before[-1] + margin + change.step)
    is_tiny = np.abs(after[after != 0]) < least / 2
    return max(share(is_outside | ((after < 0) & (before[0] >= 0))), share(is_tiny)) >= _UNSEEN_ROWS


def _has_changed(change: Change) -> bool:
    """Whether recurring IDs came back altered, yet in the same order or its reverse."""
    return abs(change.persistence) > 0.9 and not (change.is_unchanged_in_many or change.step)


def _is_alone(fault: Fault, faults: list[Fault], changes: dict[str, Change]) -> bool:
    """Whether the other columns are those of a random sample."""
    column = changes[fault.columns[0]]
    is_common = fault.value is not None and share(column.before == fault.value) >= _COMMON
    if fault.gate in ("rescaled", "shifted") or is_common:
        return False  # The rows may have been chosen by this very column.
    filled = {
        name for each in faults if each.gate == fault.gate == "spike" for name in each.columns
    }
    others = [each for name, each in changes.items() if name not in {*fault.columns, *filled}]
    return not any(each.has_moved(0.05, 0.01 / len(others)) for each in others if not each.step)
