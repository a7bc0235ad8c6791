"""Lays out each outcome: tonight's intervals on one axis, beside earlier nights' values."""

from datetime import date
from typing import NamedTuple

import numpy as np

from dendroflow.pipelines.table.report.description import Outcomes
from dendroflow.pipelines.table.report.wording import figure, percent
from dendroflow.publishing.outcomes import OutcomeEstimate, OutcomeMeasure


class OutcomeTable(NamedTuple):
    measure: OutcomeMeasure
    earlier: dict[date, OutcomeMeasure]
    """The latest first."""
    axis: tuple[float, float]

    def text(self, value: float | None) -> str:
        return outcome_text(self.measure, value)

    def span(self, estimate: OutcomeEstimate) -> list[float]:
        """An interval's ends, along the axis from 0 to 1."""
        return list(np.interp([estimate.low or 0, estimate.high or 0], self.axis, [0, 1]))


def outcome_text(measure: OutcomeMeasure, value: float | None) -> str:
    if value is None:
        return "–"
    if measure.kind == "mean":
        return figure(value)
    return f"{value:.1%}" if 0.001 <= value <= 0.999 else percent(value)


def lay_out_outcomes(outcomes: Outcomes) -> list[OutcomeTable]:
    tables, days = [], list(reversed(outcomes))
    for measure in outcomes[days[0]] if days else ():
        earlier = {day: same for day in days[1:] if (same := measure.among(outcomes[day]))}
        estimates = measure.overall, *measure.clusters.values()
        ends = [end for each in estimates for end in (each.low, each.high) if end is not None]
        low = 0 if measure.kind == "rate" else min(ends, default=0)
        tables.append(OutcomeTable(measure, earlier, (low, max(ends, default=1))))
    return tables
