"""All that a result says about its published clusters, for its report and its other files."""

from datetime import date
from typing import NamedTuple

from dendroflow.core.rows import Ints
from dendroflow.pipelines.table.report.profiles import Profile, ProfileSample, draw_sample, profile
from dendroflow.pipelines.table.report.strangest import StrangeRow, strangest_rows
from dendroflow.pipelines.table.report.summaries import Phrase, summarise, telling
from dendroflow.pipelines.table.report.texts import TextProfile, add_traits, profile_texts
from dendroflow.preparation.plan import read_plan
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.publishing.outcomes import OutcomeMeasure
from dendroflow.publishing.rules.records import RuleList

Outcomes = dict[date, list[OutcomeMeasure]]
"""By night, the oldest first."""


class Description(NamedTuple):
    sizes: dict[int, int]
    sample: ProfileSample
    profiles: dict[int, Profile]
    summaries: dict[int, list[Phrase]]
    strangest: list[StrangeRow]
    texts: dict[int, list[TextProfile]]
    rules: RuleList | None = None
    outcomes: Outcomes | None = None
    """The last are tonight's."""


def describe(labelled: LabelledRows, ids: Ints) -> Description:
    """`ids` has that of each leaf's published cluster."""
    plan = read_plan(labelled.table.folder)
    sample = draw_sample(labelled, ids, plan)
    profiles = profile(sample, plan.model_copy(update={"columns": plan.scalars}))
    summaries, texts = summarise(sample, profiles), profile_texts(labelled.table, sample, plan)
    for cluster, own in texts.items():
        if phrases := [each.phrase for each in own if each.words]:
            # The words tell the clusters apart, so no faint difference has to.
            strong = {trait.column for trait in telling(profiles[cluster])}
            summaries[cluster] = phrases + [it for it in summaries[cluster] if it.column in strong]
        add_traits(profiles[cluster], own)
    strangest = strangest_rows(labelled, ids, plan, sample)
    return Description(labelled.sizes_of(ids), sample, profiles, summaries, strangest, texts)
