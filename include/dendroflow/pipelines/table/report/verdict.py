"""How far to trust a table's clusters, in plain words. Only the confidence's figure grades them."""

import math

from dendroflow.storage.findings import Findings

# Hennig's marks for a cluster's mean Jaccard overlap with its refits.
_STABLE, _DISSOLVED = 0.75, 0.5
_BASES = {
    "valleys": "Few rows lie between one cluster and the next.",
    "mixture": "The clusters overlap, so a row near a border could belong to either side.",
    "agreement": "Of all partitions, different methods agree most on this one.",
    "neighbours": "Similar rows share a cluster more often than chance would have it.",
}
_PROMISES = {
    "high": "Expect the same answer from other rows, seeds and methods",
    "moderate": "Expect a similar answer from other rows, seeds and methods, but not the same",
    "low": "Other rows, seeds or methods may well give another answer",
}


def steadiness(stability: float | None) -> str:
    if stability is None or math.isnan(stability):
        return ""
    return (
        "stable" if stability >= _STABLE else "wavering" if stability > _DISSOLVED else "unstable"
    )


def reasons(findings: Findings) -> list[str]:
    k, said = len(findings.clusters), []
    if findings.confidence:
        said.append(f"{_PROMISES[findings.confidence]}: {findings.confidence_figure:.2f} out of 1.")
        is_stable = all(steadiness(each.stability) == "stable" for each in findings.clusters)
        if findings.confidence == "low" and is_stable and k > 1:
            said.append(
                "This method finds each cluster again, but others divide the rows otherwise."
            )
        if findings.selection.split:
            said.append("That is before the splits that were asked for.")
    if not findings.refitted:
        return [*said, "The saved model labelled these rows. The clusters were not refitted."]
    if k == 1 and findings.k_rule == "chosen":
        said.append("They cluster no more than their columns' own shapes would make them.")
        said.append("Groups that overlap heavily could be missed. For segments, ask for --k 4..8.")
    elif findings.published_level == findings.recommended_level and findings.basis in _BASES:
        said.append(_BASES[findings.basis])
    if findings.k_rule == "pinned":
        said.append("The settings fix the number of clusters, so no other was tried.")
    elif findings.k_rule == "kept":
        said.append("The number stays as it was, since no other is clearly better.")
    elif findings.at_edge:
        said.append("The number lies at the edge of those tried. Try a wider range.")
    return said
