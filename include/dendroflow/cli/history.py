"""`dendroflow history`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from tabulate import tabulate

from dendroflow.cli.options import count

if TYPE_CHECKING:
    from dendroflow.publishing.history import History, HistoryEntry


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="NAME", help="Default: every table.")
    parser.add_argument("--last", type=count, metavar="N", help="Only the N latest. Default: all.")


def run(options: Namespace) -> int:
    from dendroflow.pipelines.table.repair import history_of
    from dendroflow.publishing import registry

    histories = [history_of(options.table)] if options.table else registry.load_all()
    pages = ["\n".join(_listing(each, options.last)) for each in histories]
    print("\n\n".join(pages) or "No table has a result yet. Try: dendroflow cluster FILE")
    return 0


def rebuilding_advice(history: "History") -> list[str]:
    if not (days := list(map(str, history.outdated_days))):
        return []
    listed = ", ".join(days if len(days) <= 5 else [*days[:2], "…", days[-1]])
    return [f"Built on a withdrawn or replaced result: {listed}. Run each again, in order."]


def _listing(history: "History", last: int | None) -> list[str]:
    # A result that gave way to a renamed copy is the same result.
    entries = list({each.original: each for each in history.entries}.values())
    entries.sort(key=lambda each: (history.is_named and each.day, each.number))
    body, faults = [], []
    for entry in entries[-(last or 0) :]:
        result = history.result(entry)
        damage = result.damage() if entry.stands else None
        faults += [f"{damage}. Run {entry.day} again, or withdraw it."] if damage else []
        drift = "" if entry.drift is None else f"{entry.drift:.1%}"
        state = _state(history, entry, bool(damage))
        place = result.uri().removeprefix("file://")
        body.append([entry.day, state, len(entry.clusters) or "", drift, place])
    table = tabulate(body, ["date", "state", "k", "drift", "folder"], disable_numparse=True)
    return [f"Table: {history.table}", table, *faults, *rebuilding_advice(history)]


def _state(history: "History", entry: "HistoryEntry", is_damaged: bool) -> str:
    marks = {
        "current": entry is history.current,
        entry.state: entry.state != "published" or entry is not history.current,
        "stale": entry.stands and entry.stale_since is not None,
        "damaged": is_damaged,
    }
    return ", ".join(mark for mark, applies in marks.items() if applies)
