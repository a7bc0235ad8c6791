"""Fits a plan: a decision for each column, the donors of unknown values, and the weights."""

import shlex
from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.apply import read_scores
from dendroflow.preparation.column_decisions import LISTS, MAPS, decide
from dendroflow.preparation.column_profiles import (
    UNTYPED,
    ColumnProfile,
    KnownTypes,
    profile_columns,
)
from dendroflow.preparation.imputation import choose_donors
from dendroflow.preparation.plan import LeftOut, Number, Plan
from dendroflow.preparation.settings import Preparation
from dendroflow.preparation.weights import relatedness
from dendroflow.sources.blocks import MAX_COLUMNS, ordered_columns, plain


def fit_plan(
    sample: pa.Table,
    settings: Preparation,
    id_column: str | None = None,
    earlier: Plan | None = None,
    columns: list[ColumnProfile] | None = None,
    typed: KnownTypes = UNTYPED,
    afresh: bool = False,
) -> Plan:
    """With `earlier`, columns keep their decisions, and only figures are refitted.

    If it is `afresh`, the earlier plan only settles how cells are spelled.
    """
    sample = plain(sample)
    typed = typed._replace(orders={**ordered_columns(sample), **typed.orders})
    settings = _with_true_names(settings, sample.column_names)
    columns = columns or profile_columns(sample, settings, earlier, typed)
    kept = None if afresh else earlier
    plan = _decided(columns, settings, id_column, kept)
    scores, faults = read_scores(plan, sample)
    if 0 < len(misfits := _misfits(plan, sample, faults)) < len(sample):
        # Units under the header and notes under the table must not shape the plan.
        sample = sample.take(np.delete(np.arange(len(sample)), misfits))
        plan = _decided(
            profile_columns(sample, settings, earlier, typed), settings, id_column, kept
        )
        scores, faults = read_scores(plan, sample)
    if plan.donors is not None and plan.used:
        plan.donors = choose_donors(np.delete(scores, list(faults), axis=1).T)
    weights = relatedness(plan, sample) | settings.weights
    for column in plan.features:
        column.weight = weights.get(column.name, 1)
    return plan


def why_unusable(plan: Plan) -> str:
    """For a plan that uses no column."""
    left_out = [each for each in plan.columns if isinstance(each, LeftOut)]
    listed = ", ".join(f"{each.name[:40]!r}: {each.reason}" for each in left_out[:10])
    advice = "Check source.delimiter, or name columns in preparation.use"
    if text := next((each.name for each in left_out if each.reason == "text"), None):
        advice = (
            f"To cluster texts by their meaning, add --text {shlex.quote(text)}, or the setting "
            f"text={text!r}. That downloads a small sentence encoder"
        )
    elif any(each.reason == "nested" for each in left_out):
        advice = "Lists are clustered only if they hold numbers, and all have one length"
    return (
        f"No column is left to cluster ({listed}). {advice}. {' '.join(plan.warnings[:3])}".strip()
    )


def true_name(name: str, names: list[str], key: str) -> str:
    """The column that a setting means, in whatever letter case."""
    if name in names:
        return name
    alike = [each for each in names if each.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        found = ", ".join(map(repr, names[:30])) + ("…" if len(names) > 30 else "")
        raise InputError(f"{key}: there is no column {name!r}. The columns are {found}")
    return alike[0]


def _decided(
    columns: list[ColumnProfile], settings: Preparation, id_column: str | None, earlier: Plan | None
) -> Plan:
    decisions = {each.name: each for each in (earlier.columns if earlier else [])}
    # A table that began without imputation goes on as it began, so that its clusters last.
    imputes = earlier is None or earlier.donors is not None
    plan = Plan(
        id_column=id_column,
        missing_words=settings.missing_words,
        columns=[
            decide(each, settings, id_column, decisions.get(each.name), imputes) for each in columns
        ],
        rows_used=len(columns[0].cells),
        donors="" if imputes else None,
    )
    if (width := len(plan.feature_names)) > MAX_COLUMNS:
        raise InputError(
            f"The columns make {width:,} features; the limit is {MAX_COLUMNS:,}. "
            "Choose among them with preparation.use"
        )
    return plan


def _misfits(plan: Plan, sample: pa.Table, faults: dict[int, str]) -> list[int]:
    """The rejected rows, but for those whose sentinels a second fit must see again."""
    if faults and any(isinstance(each, Number) and each.sentinels for each in plan.features):
        plan = plan.model_copy(deep=True)
        for column in plan.features:
            if isinstance(column, Number):
                column.sentinels = {}
        faults = read_scores(plan, sample).faults
    return list(faults)


def _with_true_names(settings: Preparation, names: list[str]) -> Preparation:
    renamed: dict[str, Any] = {}
    for key in (*LISTS, *MAPS):
        given = getattr(settings, key)
        meant = [true_name(name, names, f"preparation.{key}") for name in given]
        renamed[key] = dict(zip(meant, given.values(), strict=True)) if key in MAPS else meant
    return settings.model_copy(update=renamed)
