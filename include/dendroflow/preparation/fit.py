"""Fits a plan: the settings decide first, then an earlier plan, then the column's values."""

from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_in_blocks
from dendroflow.preparation.column_profiles import (
    UNTYPED,
    ColumnProfile,
    KnownTypes,
    profile_columns,
)
from dendroflow.preparation.encoders import fit_category, fit_number
from dendroflow.preparation.plan import Category, Feature, LeftOut, Number, Plan
from dendroflow.preparation.roles import MAX_LEVELS, Role, holds_lists, judge
from dendroflow.preparation.settings import Preparation, Transform
from dendroflow.preparation.weights import relatedness
from dendroflow.sources.blocks import MAX_COLUMNS, plain

_LISTS = ("use", "ignore", "numbers", "categories")
_MAPS = ("transform", "limits", "scale", "fill", "weights")
# These follow from one night's values, so a refit judges the column again.
_TRANSIENT = ("constant", "missing", "mixed", "id", "ignored")


def fit_plan(
    sample: pa.Table,
    settings: Preparation,
    id_column: str | None = None,
    earlier: Plan | None = None,
    columns: list[ColumnProfile] | None = None,
    typed: KnownTypes = UNTYPED,
) -> Plan:
    """With `earlier`, columns keep their roles and transforms. Only figures are refitted."""
    sample = plain(sample)
    settings = _with_true_names(settings, sample.column_names)
    columns = columns or profile_columns(sample, settings, earlier, typed)
    plan = _unweighted(columns, settings, id_column, earlier)
    accepted = np.concatenate([each.accepted for each in apply_in_blocks(plan, sample)])
    if accepted.any() and not accepted.all():
        # Units under the header and notes under the table must not shape the plan.
        sample = sample.filter(accepted)
        plan = _unweighted(
            profile_columns(sample, settings, earlier, typed), settings, id_column, earlier
        )
    weights = relatedness(plan, sample) | settings.weights
    for column in plan.features:
        column.weight = weights.get(column.name, 1)
    return plan


def true_name(name: str, names: list[str], key: str) -> str:
    """The column that a setting means, in whatever letter case."""
    if name in names:
        return name
    alike = [each for each in names if each.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        found = ", ".join(map(repr, names[:30])) + ("…" if len(names) > 30 else "")
        raise InputError(f"{key}: there is no column {name!r}. The columns are {found}")
    return alike[0]


def _unweighted(
    columns: list[ColumnProfile], settings: Preparation, id_column: str | None, earlier: Plan | None
) -> Plan:
    decisions = {each.name: each for each in (earlier.columns if earlier else [])}
    plan = Plan(
        id_column=id_column,
        missing_words=settings.missing_words,
        columns=[_decide(each, settings, id_column, decisions.get(each.name)) for each in columns],
        rows_used=len(columns[0].cells),
    )
    if (width := len(plan.feature_names)) > MAX_COLUMNS:
        raise InputError(
            f"The columns make {width:,} features; the limit is {MAX_COLUMNS:,}. "
            "Choose among them with preparation.use"
        )
    return plan


def _with_true_names(settings: Preparation, names: list[str]) -> Preparation:
    renamed: dict[str, Any] = {}
    for key in (*_LISTS, *_MAPS):
        given = getattr(settings, key)
        meant = [true_name(name, names, f"preparation.{key}") for name in given]
        renamed[key] = dict(zip(meant, given.values(), strict=True)) if key in _MAPS else meant
    return settings.model_copy(update=renamed)


def _decide(
    column: ColumnProfile,
    settings: Preparation,
    id_column: str | None,
    earlier: Feature | LeftOut | None,
) -> Feature | LeftOut:
    name = column.name
    overrides = [key for key in (*_LISTS, *_MAPS) if name in getattr(settings, key)]
    if earlier and earlier.overrides != overrides:
        earlier = None
    role, warning = _role(column, settings, id_column, earlier)
    decision: Feature | LeftOut
    if role == "number" and isinstance(earlier, Number) and not len(column.values):
        decision = earlier.model_copy(update={"weight": 1})  # The gates will judge such a night.
    elif role == "number":
        decision = fit_number(column, settings, settings.transform.get(name, _transform(earlier)))
    elif role == "category":
        decision = fit_category(column, settings, is_chosen=bool({*_LISTS} & {*overrides}))
    else:
        decision = LeftOut(name=name, reason=role)
    decision.overrides, decision.warning = overrides, warning
    decision.truth_kind = column.truth_kind or decision.truth_kind
    if role not in ("number", "ignored") and (unused := _without_effect(overrides, role)):
        raise InputError(
            f"preparation.{unused[0]} has no effect on column {name!r} (taken for: {role}). "
            "List the column in preparation.numbers or preparation.categories to change that"
        )
    return decision


def _without_effect(overrides: list[str], role: Role) -> list[str]:
    """The overrides that cannot apply to a column of this role."""
    if role in ("constant", "missing"):
        return []
    return [key for key in overrides if key in (_MAPS[:3] if role == "category" else _MAPS)]


def _role(
    column: ColumnProfile,
    settings: Preparation,
    id_column: str | None,
    earlier: Feature | LeftOut | None,
) -> tuple[Role, str]:
    name = column.name
    if name in {*settings.use, *settings.numbers, *settings.categories}:
        _refuse_vectors(column, is_category=name in settings.categories)
    if name in settings.numbers:
        return "number", ""
    if name in settings.categories:
        return "category", ""
    if name not in settings.use:
        if name == id_column:
            return "id", ""
        if settings.use or name in settings.ignore:
            return "ignored", ""
    if isinstance(earlier, Number | Category):
        return earlier.role, earlier.warning
    if earlier and earlier.reason not in _TRANSIENT:
        return earlier.reason, earlier.warning
    role, warning = judge(column)
    if name in settings.use and role not in ("number", "category", "constant"):
        return "category" if column.kind == "text" else "number", ""
    return role, warning


def _refuse_vectors(column: ColumnProfile, is_category: bool) -> None:
    """As text, each vector would be a level of its own. A few sets of tags make a category."""
    if holds_lists(column) and not (is_category and len(column.levels) <= MAX_LEVELS):
        raise InputError(
            f"Column {column.name!r} holds lists, such as vectors, which cannot be clustered. "
            "Give each of their elements a column of its own"
        )


def _transform(earlier: Feature | LeftOut | None) -> Transform | None:
    if not isinstance(earlier, Number) or "transform" in earlier.overrides:
        return None
    return "none" if earlier.log_unit is None else "log"
