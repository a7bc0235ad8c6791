"""A table's figures and verdict in plain words. All of it is text, which the page escapes."""

from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np

from dendroflow.storage.findings import Findings

CLOSE_CALL = 0.5
_CLEAR = 1.5
# Hennig's marks for a cluster's mean Jaccard overlap with its refits.
_STABLE, _DISSOLVED = 0.75, 0.5
_MOST_DECIMALS = 6
_YEARS = 1700, 2060

_BASES = {
    "valleys": "Few rows lie between one cluster and the next.",
    "mixture": "The clusters overlap, so a row near a border could belong to either side.",
    "no structure": "No gap separates these clusters: they are slices of one continuous group.",
}


class Verdict(NamedTuple):
    grade: str
    reasons: list[str]


class Notation(NamedTuple):
    """How to write one column's numbers. No single value can tell a year from an amount."""

    is_year: bool
    decimals: int
    """Enough to tell its values apart."""

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        low, high = np.quantile(values, [0.02, 0.98], method="nearest")
        is_year = _YEARS[0] <= low and high <= _YEARS[1] and not (values % 1).any()
        spread = high - low or np.ptp(values) or high or 1
        return cls(bool(is_year), 1 - _magnitude(spread))


def figure(value: float, is_date: bool = False, notation: Notation | None = None) -> str:
    """The digits that matter, without an exponent where one can be avoided."""
    if is_date and abs(value) < 700_000:
        return str(date(1970, 1, 1) + timedelta(value))
    if notation and notation.is_year:
        return f"{value:.0f}".replace("-", "−")
    if not value:
        return "0"
    # Without its column, a small value has only itself to say how many decimals it needs.
    needed = notation.decimals if notation else 1 - _magnitude(value)
    if not abs(value) < 1e15 or needed > _MOST_DECIMALS:
        return f"{value:.3g}".replace("-", "−")
    decimals = max(min(3 - _magnitude(value), 2), needed, 0)
    text = f"{value:z,.{decimals}f}"
    return (text.rstrip("0").rstrip(".") if decimals else text).replace("-", "−")


def _magnitude(value: float) -> int:
    return Decimal(float(value)).adjusted()


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for not all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def steadiness(stability: float | None) -> str:
    if stability is None or np.isnan(stability):
        return ""
    return (
        "stable" if stability >= _STABLE else "wavering" if stability > _DISSOLVED else "unstable"
    )


def verdict(findings: Findings) -> Verdict:
    """How far to trust the answer: its weakest evidence sets the grade."""
    if not findings.refitted:
        return Verdict("", ["The saved model labelled these rows. The clusters were not refitted."])
    k = len(findings.clusters)
    doubts: list[tuple[int, str]] = []
    if k > 1 and findings.basis:
        doubts.append((list(_BASES).index(findings.basis), _BASES[findings.basis]))
    elif findings.k_rule == "chosen" and k == 1:
        doubts.append((0, "No way of dividing the rows fits them better than one group."))
    doubts += _on_k(findings, k)
    states = [steadiness(cluster.stability) for cluster in findings.clusters]
    if k > 1 and all(states):
        weak = k - states.count("stable")
        which = f"{k - weak} of the {k} clusters come" if weak else "every cluster comes"
        doubt = 0 if not weak else 1 if states.count("unstable") * 2 < k else 2
        doubts.append((doubt, f"In refits without a fifth of the rows, {which} back."))
    grade = ("high", "moderate", "low")[max(doubt for doubt, _ in doubts)] if doubts else ""
    return Verdict(grade, [reason for _, reason in doubts])


def _on_k(findings: Findings, k: int) -> list[tuple[int, str]]:
    if findings.k_rule == "pinned":
        return [(0, f"The settings ask for {k}, so no other number was tried.")]
    if findings.k_rule == "kept":
        return [(1, f"The number stays at {k}, as last time, since no other is clearly better.")]
    doubts = []
    if findings.margin is not None and (other := findings.runner_up_k):
        rival = "a single group" if other == 1 else f"{other} clusters"
        if findings.margin < CLOSE_CALL:
            doubts.append((1, f"The number is a close call: {rival} would fit about as well."))
        else:
            lead = "clearly" if findings.margin >= _CLEAR else "somewhat"
            doubts.append((0, f"The next best answer, {rival}, fits {lead} worse."))
    if findings.at_edge:
        doubts.append((1, "The number lies at the edge of those tried. Try a wider range."))
    return doubts
