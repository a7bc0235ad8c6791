"""Tells a log of events from a table of the things to cluster, and suggests a query for it."""

import shlex
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile, profile_columns
from dendroflow.preparation.event_types import event_column
from dendroflow.preparation.ids import count_ids
from dendroflow.preparation.plan import Number, Plan
from dendroflow.preparation.roles import MAX_LEVELS, is_named_id, words_of
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.sandbox import EVENTS, quoted
from dendroflow.storage.inputs import InputProfile
from dendroflow.storage.parts import Parts

# Whoever has events, the events themselves, and what rows merely belong to.
_ACTORS = {
    *("customer", "cust", "client", "user", "member", "account", "patient", "visitor", "buyer"),
    *("shopper", "subscriber", "player", "donor", "guest", "household", "person", "student"),
    *("device", "card", "uid", "email"),
}
_EVENTS = {
    *("order", "transaction", "txn", "trans", "invoice", "purchase", "payment", "sale", "event"),
    *("session", "visit", "click", "booking", "receipt", "trip", "call", "line", "log"),
}
_GROUPS = {
    *("store", "shop", "branch", "region", "country", "state", "city", "district", "area", "zone"),
    *("category", "type", "class", "group", "segment", "plan", "department", "team", "school"),
    *("manager", "agent", "owner", "rep", "parent", "referrer", "campaign", "channel", "source"),
}
_NAMING = {"id", "uuid", "guid", "key", "pk", "no", "nr", "num", "number", "code", "name"}
_TIMES = {"date", "time", "timestamp", "datetime", "ts"}
_TOTALS = {
    *("amount", "total", "spend", "spent", "revenue", "sales", "value", "paid", "cost"),
    *("quantity", "qty", "units", "items"),
}
_MANY_TIMES = 1.5
_SAMPLE_ROWS, _SUGGESTED_NUMBERS = 20_000, 8


class _Entity(NamedTuple):
    column: str
    distinct: int


def refuse_event_log(config: TableInput, table: Parts, plan: Plan, profile: InputProfile) -> None:
    """Stop if the rows are events of far fewer entities, unless the settings show that is known."""
    if config.aggregate or not (entity := _repeated_entity(config, table, profile)):
        return
    name, query = entity.column, suggested_query(entity.column, config, table, plan, profile)
    is_id = name == profile.id_column
    raise InputError(
        f"{name} repeats: {profile.rows:,} rows hold {entity.distinct:,} different values, so this "
        "is a log of events, and its clusters would be of events. To cluster one row for each "
        f"{name}, set id and aggregate in the table's YAML file, or run the command with\n\n"
        f"  --id {shlex.quote(name)} --aggregate {shlex.quote(query)}\n\n"
        f"To cluster the rows as they are, {'leave out id, and ' * is_id}list the column in "
        f"preparation.ignore (--ignore {shlex.quote(name)})."
    )


def suggested_query(
    entity: str, config: TableInput, table: Parts, plan: Plan, profile: InputProfile
) -> str:
    """Recency, frequency, and each number's total or mean."""
    rows = profile.rows - profile.ends_in_totals
    sample = table.take(np.arange(0, rows, -(-rows // _SAMPLE_ROWS)))
    profiles = {each.name: each for each in profile_columns(sample, config.preparation)}
    dates = [
        name
        for name, each in profiles.items()
        if each.kind == "date"
        and (not pa.types.is_string(each.cells.type) or event_column(each).kind == "date")
    ]
    key = quoted(entity)
    selected, conditions = [key], [f"{key} IS NOT NULL"]
    if dates:
        # A date of birth or of joining repeats with its entity. That of the event varies most.
        day = quoted(
            max(dates, key=lambda name: len(sample.group_by([entity, name]).aggregate([])))
        )
        selected.append(f"{{date}} - max({day})::DATE AS recency")
        conditions.append(f"{day}::DATE <= {{date}}")
    selected.append("count(*) AS frequency")
    numbers = [each.name for each in plan.columns if isinstance(each, Number)]
    amounts = [name for name in numbers if _is_amount(name) and _is_clean(profiles[name])]
    for name in [each for each in amounts if each != entity][:_SUGGESTED_NUMBERS]:
        function, word = ("sum", "total") if _TOTALS & {*words_of(name)} else ("avg", "mean")
        selected.append(f"{function}({quoted(name)}) AS {quoted(f'{word}_{name}')}")
    return (
        f"SELECT {', '.join(selected)} FROM {EVENTS} WHERE {' AND '.join(conditions)} "
        f"GROUP BY {key}"
    )


def _is_amount(name: str) -> bool:
    return not (_TIMES | _NAMING) & {*words_of(name)[-1:]}


def _is_clean(column: ColumnProfile) -> bool:
    """Whether a query gets it as numbers."""
    is_text = pa.types.is_string(column.cells.type)
    return not column.invalid_cells and (not is_text or event_column(column).kind == "number")


def _repeated_entity(config: TableInput, table: Parts, profile: InputProfile) -> _Entity | None:
    has_time = any(
        kind == "date" or _TIMES & {*words_of(name)[-1:]} for name, kind in profile.columns.items()
    )
    for name in _suspects(config, profile, has_time):
        ids = count_ids(table, name)
        distinct = ids.given - ids.duplicates
        # A few values are a category, unless they are plainly people with dated events.
        is_named = config.id or (has_time and _is_actor(name) and is_named_id(name))
        if distinct > (1 if is_named else MAX_LEVELS) and ids.given >= _MANY_TIMES * distinct:
            return _Entity(name, distinct)
    return None


def _suspects(config: TableInput, profile: InputProfile, has_time: bool) -> list[str]:
    """The columns that would make the table a log if they repeated, the likeliest first."""
    row_id, settings = profile.id_column, config.preparation
    if config.id:
        return [row_id] if row_id and profile.duplicate_ids else []
    names = [name for name in profile.columns if name != row_id]
    actors = [name for name in names if _is_actor(name)]
    if row_id:
        subject = _subject(row_id)
        is_event = bool(_EVENTS & subject) or (has_time and not subject)
        suspects = actors if is_event else []
    else:
        keys = [name for name in names if is_named_id(name) and not _GROUPS & _subject(name)]
        suspects = [*actors, *(name for name in keys if has_time or not _subject(name))]
    known = {
        name.casefold()
        for name in (*settings.ignore, *settings.use, *settings.categories, *config.outcome)
    }
    if known & {name.casefold() for name in suspects}:
        return []
    return sorted(suspects, key=lambda name: (name not in actors, not is_named_id(name)))


def _subject(name: str) -> set[str]:
    """What a column identifies: customer for CustomerID and customerid, and nothing for id."""
    stems = {word: word.removesuffix("id") for word in words_of(name) if word not in _NAMING}
    return {stem if stem in _ACTORS | _EVENTS else word for word, stem in stems.items()}


def _is_actor(name: str) -> bool:
    subject = _subject(name)
    is_qualified = is_named_id(name) and not _GROUPS & subject
    return bool(subject & _ACTORS) and (subject <= _ACTORS or is_qualified)
