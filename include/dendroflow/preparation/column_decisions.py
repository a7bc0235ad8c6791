"""Decides what becomes of a column: by the settings, then an earlier plan, then its values."""

from collections.abc import Sequence
from dataclasses import replace

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.encoders import (
    as_words,
    fit_category,
    fit_number,
    fit_ordered,
    is_ticked,
)
from dendroflow.preparation.orders import Steps, find_order
from dendroflow.preparation.plan import (
    MISSING_LEVEL,
    Category,
    Feature,
    LeftOut,
    Number,
    Ordered,
    Vector,
)
from dendroflow.preparation.roles import MAX_LEVELS, Role, has_enough_values, holds_lists, judge
from dendroflow.preparation.sentinels import find_sentinels, spelled
from dendroflow.preparation.settings import Preparation, Transform
from dendroflow.preparation.vector_encoders import fit_text, fit_vector

LISTS = ("use", "ignore", "numbers", "categories", "text")
MAPS = ("transform", "limits", "scale", "fill", "weights", "sentinels", "order")
_USABLE = {
    **dict.fromkeys(["ordered", "category"], ("fill", "weights", "order")),
    **dict.fromkeys(["vector", "embedded text"], ("weights",)),
}
# These follow from one night's values, so a refit judges the column again.
_TRANSIENT = ("constant", "missing", "mixed", "id", "ignored")


def decide(
    column: ColumnProfile,
    settings: Preparation,
    id_column: str | None,
    earlier: Feature | LeftOut | None,
    imputes: bool,
) -> Feature | LeftOut:
    """A plan that never `imputes` also has no sentinels, orders or far groups unless it is told."""
    name = column.name
    overrides = [key for key in (*LISTS, *MAPS) if name in getattr(settings, key)]
    if earlier and earlier.overrides != overrides:
        earlier = None
    role, warning = _role(column, settings, id_column, earlier)
    steps = _steps(column, settings, role, earlier) if imputes or role == "ordered" else None
    if steps:
        role, warning = "ordered", _strays_warning(column, steps)
    if role == "number" and (sentinels := _sentinels(column, settings, earlier, imputes)):
        column = replace(column, sentinels=sentinels)
    is_chosen = bool({*LISTS, "order", "fill"} & {*overrides})
    if not (is_chosen or isinstance(earlier, Feature)):
        role = _with_enough_values(column, role, imputes)
    decision: Feature | LeftOut
    if (
        isinstance(earlier, Number | Ordered)
        and role == earlier.role
        and _has_no_values(column, steps)
    ):
        decision = earlier.model_copy(update={"weight": 1})  # The gates will judge such a night.
    elif role == "vector":
        decision = fit_vector(column, earlier)
    elif role == "embedded text":
        decision = fit_text(column, settings, earlier)
    elif role == "number":
        transform = settings.transform.get(name, _transform(earlier))
        decision = fit_number(column, settings, transform, keeps_far_groups=imputes)
    elif role == "ordered":
        decision = fit_ordered(column, settings, steps or {})
    elif role == "category":
        has_blank_level = (
            earlier.fill == MISSING_LEVEL if isinstance(earlier, Category) else is_ticked(column)
        )
        decision = fit_category(column, settings, bool({*LISTS} & {*overrides}), has_blank_level)
    else:
        decision = LeftOut(name=name, reason=role)
    if column.sentinels and "sentinels" not in overrides:
        warning = _sentinels_warning(column)
    decision.overrides, decision.warning = overrides, warning
    decision.truth_kind = column.truth_kind or decision.truth_kind
    if role not in ("number", "ignored") and (unused := _without_effect(overrides, role)):
        raise InputError(
            f"preparation.{unused[0]} has no effect on column {name!r} (taken for: {role}). "
            "List the column in preparation.numbers or preparation.categories to change that"
        )
    return decision


def _has_no_values(column: ColumnProfile, steps: Steps | None) -> bool:
    return not (column.levels.index.isin(steps).any() if steps else len(column.values))


def _with_enough_values(column: ColumnProfile, role: Role, imputes: bool) -> Role:
    rows = len(column.cells)
    if role == "number":
        values = len(column.values)
        is_enough = has_enough_values(values, rows) if imputes else values >= rows / 2
        return role if is_enough else "missing"
    if role == "vector":
        return role if has_enough_values(len(column.given), rows) else "missing"
    if role not in ("ordered", "category") or is_ticked(column):
        return role
    if len(column.levels) == 1:
        return "constant"
    return role if has_enough_values(len(column.given), rows) else "missing"


def _sentinels(
    column: ColumnProfile, settings: Preparation, earlier: Feature | LeftOut | None, finds: bool
) -> list[float]:
    if column.name in settings.sentinels:
        return settings.sentinels[column.name]
    known = earlier.sentinels if isinstance(earlier, Number) else {}
    finds = finds and column.kind == "number"
    return sorted({*known, *(find_sentinels(column.name, column.values) if finds else ())})


def _sentinels_warning(column: ColumnProfile) -> str:
    listed = " and ".join(map(spelled, column.sentinels))
    return (
        f"In column {column.name!r}, {listed} is taken to mean missing. If it is a real value, "
        f"set preparation.sentinels to {{{column.name!r}: []}}."
    )


def _steps(
    column: ColumnProfile, settings: Preparation, role: Role, earlier: Feature | LeftOut | None
) -> Steps | None:
    """The order of the column's words, if it is to be used as an ordered category."""
    if role == "ordered" and column.name in settings.order:
        steps = _numbered(column, settings.order[column.name])
        if not earlier and _has_no_values(column, steps):
            held = ", ".join(repr(word[:40]) for word in column.levels.index[:5])
            raise InputError(f"preparation.order: {column.name!r} holds other words: {held}")
        return steps
    if isinstance(earlier, Ordered):
        has_new_words = not column.levels.index.isin(earlier.steps).all()
        found = _own_order(column) if has_new_words else None
        return found if found and earlier.levels.keys() <= found.keys() else earlier.steps
    if isinstance(earlier, Feature) or column.name in {*settings.numbers, *settings.categories}:
        return None
    is_graded = (
        role == "number" and column.invalid_cells and len(column.distinct_values) <= MAX_LEVELS
    )
    is_typed = column.order and role in ("scattered", "mixed", "text", "date")
    return _own_order(column) if role == "category" or is_graded or is_typed else None


def _own_order(column: ColumnProfile) -> Steps | None:
    if column.order and not column.truth_kind:
        return _numbered(column, column.order)
    return find_order(column.levels.to_dict())


def _numbered(column: ColumnProfile, order: Sequence[str]) -> Steps:
    words = dict.fromkeys(word for word in as_words(column, order) if word != MISSING_LEVEL)
    return {word: step for step, word in enumerate(words, 1)}


def _strays_warning(column: ColumnProfile, steps: Steps) -> str:
    if not (strays := [word[:40] for word in column.levels.index if word not in steps]):
        return ""
    return (
        f"In column {column.name!r}, words outside its order count as missing: "
        f"{', '.join(map(repr, strays[:3]))}{'…' if len(strays) > 3 else ''}."
    )


def _without_effect(overrides: list[str], role: Role) -> list[str]:
    """The overrides that cannot apply to a column of this role."""
    if role in ("constant", "missing"):
        return []
    usable = _USABLE.get(role, ())
    return [key for key in overrides if key in MAPS and key not in usable]


def _role(
    column: ColumnProfile,
    settings: Preparation,
    id_column: str | None,
    earlier: Feature | LeftOut | None,
) -> tuple[Role, str]:
    name = column.name
    if name in settings.text:
        return "embedded text", ""
    is_vector = column.vector_length or isinstance(earlier, Vector)
    if name in {*(() if is_vector else settings.use), *settings.numbers, *settings.categories}:
        _refuse_lists(column, is_category=name in settings.categories)
    if name in settings.numbers:
        return "number", ""
    if name in settings.order:
        return "ordered", ""
    if name in settings.categories:
        return "category", ""
    if name not in settings.use:
        if name == id_column:
            return "id", ""
        if settings.use or name in settings.ignore:
            return "ignored", ""
    if isinstance(earlier, Feature):
        return earlier.role, earlier.warning
    if earlier and earlier.reason not in _TRANSIENT:
        return earlier.reason, earlier.warning
    role, warning = judge(column)
    if name in settings.use and role not in ("number", "category", "constant", "vector"):
        return "category" if column.kind == "text" else "number", ""
    return role, warning


def _refuse_lists(column: ColumnProfile, is_category: bool) -> None:
    """As text, each vector would be a level of its own. A few sets of tags make a category."""
    if holds_lists(column) and not (is_category and len(column.levels) <= MAX_LEVELS):
        raise InputError(
            f"Column {column.name!r} holds lists, which are neither numbers nor a category. "
            "Lists of numbers that have one length need no setting: they are taken as vectors"
        )


def _transform(earlier: Feature | LeftOut | None) -> Transform | None:
    if not isinstance(earlier, Number) or "transform" in earlier.overrides:
        return None
    return "none" if earlier.log_unit is None else "log"
