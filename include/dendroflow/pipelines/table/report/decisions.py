"""What the preparation did with each column, in plain words."""

import numpy as np

from dendroflow.pipelines.table.report.wording import Notation, figure, percent
from dendroflow.preparation.plan import (
    MISSING_LEVEL,
    Category,
    EmbeddedText,
    Feature,
    LeftOut,
    Number,
    Ordered,
    Plan,
    Reason,
    Scalar,
    Vector,
)
from dendroflow.preparation.sentinels import spelled

_LISTED_LEVELS, _LISTED_STEPS = 6, 10
_REASONS: dict[Reason, str] = {
    "id": "It names the rows.",
    "ignored": "The settings leave it out.",
    "outcome": "It is an outcome: it describes the clusters, but did not form them.",
    "identifier": "It looks like an identifier or a code.",
    "counter": "It looks like a row counter.",
    "constant": "It is constant: every row has the same value.",
    "missing": "Most of its values are missing.",
    "date": "It holds dates or times.",
    "text": "It is free text.",
    "scattered": "It has too many different values for a category.",
    "mixed": "It mixes numbers and words.",
    "nested": "It holds bytes, or lists that are no vectors.",
}


def decision(
    column: Feature | LeftOut, plan: Plan, missing: float, notation: Notation | None = None
) -> str:
    """What was done with a column, and why."""
    if isinstance(column, LeftOut):
        sentences = [_REASONS[column.reason]]
        if column.name in plan.texts:
            sentences.append("Its words describe the clusters, but did not form them.")
        elif column.reason == "text":
            sentences.append("To cluster by its meaning, name it in the setting text (--text).")
    elif isinstance(column, Vector):
        sentences = _of_vector(column, missing)
    else:
        sentences = (
            _of_number(column, notation) if isinstance(column, Number) else _of_words(column)
        )
        if missing:
            sentences.append(_of_missing(column, plan, notation))
        if not column.is_measured and "weights" not in column.overrides:
            sentences.append(f"Weight {column.weight:g}, by how closely it follows another column.")
        elif column.weight != 1:
            sentences.append(f"Weight {column.weight:g}.")
    if column.overrides:
        sentences.append(f"Set by: {', '.join(column.overrides)}.")
    return " ".join(sentences)


def _of_vector(column: Vector, missing: float) -> list[str]:
    sentences = [f"Vectors of {column.dimensions:,} numbers, compared by cosine."]
    if isinstance(column, EmbeddedText):
        sentences.insert(0, f"Each text's opening is embedded by {column.model.name}.")
        if missing:
            sentences.append("A row needs a text, here or in another embedded column.")
    if column.width < column.dimensions:
        sentences.append(
            f"They are reduced to {column.width} axes, which keep about "
            f"{percent(column.usual_kept)} of a new one, so cosines are approximate."
        )
    if column.weight != 1:
        sentences.append(f"Weight {column.weight:g}.")
    return sentences


def _of_missing(column: Scalar, plan: Plan, notation: Notation | None) -> str:
    if plan.imputes(column):
        return "Missing values are unknown: each is drawn from a similar row."
    if isinstance(column, Number):
        return f"Missing values count as {figure(column.fill, notation=notation)}."
    is_own = column.fill == MISSING_LEVEL
    return f"Missing values count as {'a value of their own' if is_own else f'“{column.fill}”'}."


def _of_number(column: Number, notation: Notation | None) -> list[str]:
    sentinels = [
        f"{spelled(value)} means missing, in {percent(share)} of the rows.".replace("-", "−")
        for value, share in column.sentinels.items()
    ]
    if column.is_flag:
        return ["It has at most three values, so it is scaled like a category.", *sentinels]
    if column.log_unit is None:
        sentences = [f"Scaled: a difference of {figure(column.scale)} is one step."]
    else:
        factor = figure(np.exp(min(column.scale, 30)))
        sentences = [f"Logarithm, for its long tail: a factor of {factor} is one step."]
    sides = ("below", column.low, column.share_below), ("above", column.high, column.share_above)
    outliers = [
        f"{percent(share)} {side} {figure(limit, column.number_format.is_date, notation)}"
        for side, limit, share in sides
        if share and limit is not None
    ]
    if outliers:
        sentences.append(f"Outliers are drawn in: {' and '.join(outliers)}.")
    for group in column.far_groups:
        around = figure((group.first + group.last) / 2, column.number_format.is_date, notation)
        sentences.append(f"A far group stays apart: {percent(group.share)} at about {around}.")
    return [*sentences, *sentinels]


def _of_words(column: Ordered | Category) -> list[str]:
    if isinstance(column, Ordered):
        words = list(column.levels)
        shown = words if len(words) <= _LISTED_STEPS else [*words[:3], "…", *words[-3:]]
        return [f"Its order is kept: {' < '.join(shown)}."]
    levels = [level or "missing" for level in column.levels]
    rest = len(levels) - _LISTED_LEVELS
    listed = ", ".join(levels[:_LISTED_LEVELS]) + (f" and {rest} more" if rest > 0 else "")
    rare = [f"Rarer values ({column.others:,}) count as one."] if column.others else []
    return [f"One-hot encoded: {listed}.", *rare]
