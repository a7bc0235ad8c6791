"""All that a result says about its published clusters, for its report and its other files."""

from datetime import date
from typing import NamedTuple

import numpy as np

from dendroflow.core.rows import Floats, Ints
from dendroflow.pipelines.table.report.profiles import Profile, ProfileSample, draw_sample, profile
from dendroflow.pipelines.table.report.strangest import StrangeRow, strangest_rows
from dendroflow.pipelines.table.report.summaries import Phrase, summarise
from dendroflow.preparation.plan import read_plan
from dendroflow.publishing.outcomes import OutcomeMeasure
from dendroflow.publishing.rules.records import RuleList
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import TABLE, read_places
from dendroflow.storage.records import DataSet

Outcomes = dict[date, list[OutcomeMeasure]]
"""By night, the oldest first."""


class Description(NamedTuple):
    sample: ProfileSample
    profiles: dict[int, Profile]
    summaries: dict[int, list[Phrase]]
    strangest: list[StrangeRow]
    rules: RuleList | None = None
    outcomes: Outcomes | None = None
    """The last are tonight's."""


def describe(folder: Folder, labels: Ints, outliers: Floats | None = None) -> Description:
    """`labels` has the ID of each row's published cluster."""
    plan = read_plan(folder)
    width = len(plan.feature_names)
    dataset = DataSet(name=TABLE, table=TABLE, columns=[], rows=len(labels), dimensions=width)
    places = read_places(folder, dataset)
    sample = draw_sample(folder, places, plan, labels)
    profiles, strangest = profile(sample, plan), []
    if outliers is not None:
        strangest = strangest_rows(folder, plan, sample, places, labels, np.asarray(outliers))
    return Description(sample, profiles, summarise(sample, profiles), strangest)
