"""What the preparation did with each column, in plain words."""

import numpy as np

from dendroflow.pipelines.table.report.wording import Notation, figure, percent
from dendroflow.preparation.plan import MISSING_LEVEL, Category, LeftOut, Number, Reason

_LISTED_LEVELS = 6
_REASONS: dict[Reason, str] = {
    "id": "It names the rows.",
    "ignored": "The settings leave it out.",
    "identifier": "It looks like an identifier or a code.",
    "counter": "It looks like a row counter.",
    "constant": "It is constant: every row has the same value.",
    "missing": "Most of its values are missing.",
    "date": "It holds dates or times.",
    "text": "It is free text.",
    "scattered": "It has too many different values for a category.",
    "mixed": "It mixes numbers and words.",
    "nested": "It holds lists or bytes.",
}


def decision(
    column: Number | Category | LeftOut, missing: float, notation: Notation | None = None
) -> str:
    """What was done with a column, and why."""
    if isinstance(column, LeftOut):
        sentences = [_REASONS[column.reason]]
    else:
        is_number = isinstance(column, Number)
        sentences = (
            _of_number(column, notation) if isinstance(column, Number) else _of_category(column)
        )
        if missing:
            fill = (
                figure(float(column.fill), notation=notation) if is_number else f"“{column.fill}”"
            )
            own = column.fill == MISSING_LEVEL
            sentences.append(f"Missing values count as {'a value of their own' if own else fill}.")
        if not column.is_measured and "weights" not in column.overrides:
            sentences.append(f"Weight {column.weight:g}, by how closely it follows another column.")
        elif column.weight != 1:
            sentences.append(f"Weight {column.weight:g}.")
    if column.overrides:
        sentences.append(f"Set by: {', '.join(column.overrides)}.")
    return " ".join(sentences)


def _of_number(column: Number, notation: Notation | None) -> list[str]:
    if column.is_flag:
        return ["It has at most three values, so it is scaled like a category."]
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
    return sentences


def _of_category(column: Category) -> list[str]:
    levels = [level or "missing" for level in column.levels]
    rest = len(levels) - _LISTED_LEVELS
    listed = ", ".join(levels[:_LISTED_LEVELS]) + (f" and {rest} more" if rest > 0 else "")
    rare = [f"Rarer values ({column.others:,}) count as one."] if column.others else []
    return [f"One-hot encoded: {listed}.", *rare]
