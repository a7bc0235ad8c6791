"""Settles which history a run belongs to, and which result it follows."""

from datetime import UTC, date, datetime, tzinfo

from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import Night, Switches, TableConfig
from dendroflow.publishing import registry
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.results import DamagedResult
from dendroflow.storage.selection import SelectionRequest
from dendroflow.storage.table_names import source_of


def plan_night(
    config: TableConfig,
    name: str | None,
    day: date,
    switches: Switches,
    zone: tzinfo | None = None,
) -> Night:
    """The run of `config` for a date, which is one of `zone`, by default this machine's."""
    now = datetime.now(UTC)
    if day > (today := max(now.date(), now.astimezone(zone).date())):
        raise InputError(f"The date {day} lies in the future: today is {today}")
    history = registry.load(name) if name else _history_of_source(config)
    baseline = baseline_of(history, day, may_skip_damaged=switches.accept or not name)
    selection, configured = history.selection_with(
        SelectionRequest(level=config.level, split=config.split)
    )
    request = SelectionRequest(level=switches.level, split=switches.split)
    selection, requested = selection.after(configured).after(request), configured.then(request)
    if selection != history.selection or request != SelectionRequest():
        baseline = _sound_result_on(history, day) or baseline  # Its tree is the one that is meant.
    run = {"name": history.table, "is_named": bool(name), "day": day}
    run |= {"selection": selection, "requested": requested}
    run["baseline"] = baseline and history.result(baseline).uri()
    switched = switches.model_dump(
        include={*Switches.model_fields} - {*SelectionRequest.model_fields}
    )
    return Night.parse(config.for_day(day).model_dump() | switched | run)


def baseline_of(history: History, day: date, *, may_skip_damaged: bool) -> HistoryEntry | None:
    """The nearest earlier result. A table's first date, run again, follows its own."""
    for entry in history.predecessors(day):
        try:
            history.result(entry).check_followable()
        except DamagedResult as damage:
            if may_skip_damaged:
                continue
            raise DamagedResult(
                f"{damage}. Run {entry.day} again to rebuild it, take it back with `dendroflow "
                f"withdraw {history.table} {entry.day}`, or pass over it with accept (--accept)"
            ) from None
        return entry
    return _sound_result_on(history, day)


def _sound_result_on(history: History, day: date) -> HistoryEntry | None:
    own = history.on(day)
    is_sound = own and own.state == "published" and not history.result(own).damage()
    return own if is_sound else None


def _history_of_source(config: TableConfig) -> History:
    """Runs without a name share the history of their source, whatever their other settings."""
    name = config.own_name()

    def has_source(history: History) -> bool:
        last = history.entries[-1]
        return last.source == source_of(config.for_day(last.day).model_dump(mode="json"))

    def preference(history: History) -> tuple[bool, datetime]:
        return history.table == name, history.entries[-1].published_at

    alike = registry.load_all(f"{name.partition('.')[0]}.")
    found = [each for each in alike if each.table == name or has_source(each)]
    return max(found, key=preference, default=History(table=name))
