"""How far to trust a table's clusters, in plain words."""

from typing import NamedTuple

import numpy as np

from dendroflow.storage.findings import Findings

CLOSE_CALL = 0.5
_CLEAR = 1.5
# Hennig's marks for a cluster's mean Jaccard overlap with its refits.
_STABLE, _DISSOLVED = 0.75, 0.5
_BASES = {
    "valleys": "Few rows lie between one cluster and the next.",
    "mixture": "The clusters overlap, so a row near a border could belong to either side.",
    "no structure": "No gap separates these clusters: they are slices of one continuous group.",
}


class Verdict(NamedTuple):
    grade: str
    reasons: list[str]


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
