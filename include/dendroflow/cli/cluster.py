"""`dendroflow cluster`: a nightly table's stages in this process, with no Airflow."""

import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dendroflow.cli.history import rebuilding_advice
from dendroflow.cli.options import (
    add_aggregate,
    add_destination,
    add_out_and_config,
    described_by,
    place_of,
    span,
)
from dendroflow.errors import InputError
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.settings import Switches, TableConfig, TableOverrides, free_name
from dendroflow.preparation.settings import Preparation, TableInput, text_model_of
from dendroflow.sources.settings import Source
from dendroflow.storage.table_names import checked_name

if TYPE_CHECKING:
    from dendroflow.pipelines.table.publish import Published
    from dendroflow.publishing.outcomes import OutcomeMeasure
    from dendroflow.storage.findings import Changes, ClusterTree


def add_options(parser: ArgumentParser) -> None:
    add = described_by(TableForm, parser.add_argument)
    add("file", metavar="FILE", help="A table, a folder or glob of them, or a table's YAML file.")
    add("--id", metavar="COLUMN")
    add("--k", type=span, metavar="N|A..B")
    add("--min-share", type=float, metavar="SHARE")
    add("--max-share", type=float, metavar="SHARE")
    described_by(TableInput, parser.add_argument)("--outcome", nargs="+", metavar="COLUMN")
    add("--text", nargs="+", metavar="COLUMN")
    add("--level", metavar="N")
    about = "Publish these clusters' parts in their place. It lasts. No ID: undo every split."
    add("--split", type=int, nargs="*", metavar="ID", help=about)
    add("--algorithm", metavar="NAME")
    add("--seed", type=int, metavar="N")
    add_out_and_config(parser)
    add_destination(parser)
    group = parser.add_argument_group("reading and preparing")
    add = described_by(Preparation, group.add_argument)
    add("--use", nargs="+", metavar="COLUMN")
    add("--ignore", nargs="+", metavar="COLUMN")
    add("--text-model", type=text_model_of, metavar="NAME|DIR")
    add("--decimal", choices=[".", ","], metavar="MARK")
    add = described_by(Source, group.add_argument)
    add("--sheet")
    add("--encoding")
    add("--filter", metavar="CONDITION")
    add("--source-version", dest="version", type=int, metavar="N")
    add_aggregate(group.add_argument)
    add = described_by(TableForm, parser.add_argument_group("from run to run").add_argument)
    add("--name")
    add("--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="Default: today, in UTC.")
    add("--accept", action="store_true")
    add("--afresh", action="store_true")


def run(options: Namespace) -> int:
    from dendroflow.cli.readers import tell_readers
    from dendroflow.pipelines.table.night import run_night
    from dendroflow.pipelines.table.planning import plan_night
    from dendroflow.publishing.outputs import check_out, replace_files
    from dendroflow.storage.runs import REPORT

    config, name = _config(options)
    switches = Switches.parse({key: getattr(options, key) for key in Switches.model_fields})
    night = plan_night(config, name, options.date or datetime.now(UTC).date(), switches)
    check_out(options.out, night.source)
    # The destination comes last, so that a database that is down holds up nothing else.
    published = run_night(night.model_copy(update={"destination": None}))
    replace_files(published.result, published.result.manifest.files, options.out)
    print(*_summary(published), f"Report: {options.out.resolve() / REPORT}", sep="\n")
    if night.is_named and published.is_current:
        tell_readers(published.history)
    for warning in published.result.model.metadata.plan.warnings:
        print(f"dendroflow: {warning}", file=sys.stderr)
    return _load(published, config, options)


def _load(published: "Published", config: TableConfig, options: Namespace) -> int:
    from dendroflow.pipelines.table.destinations import (
        DestinationBehind,
        note_origin,
        update_destination,
    )

    file = None if options.destination else options.config or Path(options.file)
    note_origin(published.history.table, config.destination, file)
    try:
        if synced := update_destination(published.history, config.destination):
            print(f"Loaded into the destination: the current labels are in {synced.view}.")
    except DestinationBehind as error:
        print(f"dendroflow: {error}", file=sys.stderr)
        return 1
    return 0


def _config(options: Namespace) -> tuple[TableConfig, str | None]:
    """The settings, and the table's name if it has one."""
    from dendroflow.pipelines.table.chosen_k import with_chosen_k

    file, name = Path(options.file), options.name and free_name(options.name)
    values: dict[str, Any]
    if file.suffix.lower() in (".yaml", ".yml"):
        if options.config:
            raise InputError(f"{file} holds the settings already: leave out --config")
        name = name or checked_name(file.stem)
        values = with_chosen_k(name, TableConfig.of_file(file)).model_dump()
    else:
        values = TableOverrides.load(options.config).model_dump() if options.config else {}
        if values.get("destination"):  # Its path is read as `withdraw` and `rename` read it.
            values["destination"] = TableOverrides.of_file(options.config).destination
        places = {"path": place_of(options.file), "table": None, "query": None, "connection": None}
        reading = values.get("source")
        values["source"] = (reading if isinstance(reading, dict) else {}) | places

    def given(*keys: str) -> dict[str, Any]:
        return {key: value for key in keys if (value := getattr(options, key)) is not None}

    values |= given("id", "outcome", "aggregate", "algorithm", "seed", "destination")
    values |= given("min_share", "max_share")
    values["source"] |= given("sheet", "encoding", "filter", "version")
    values["preparation"] = values.get("preparation", {}) | given("use", "ignore", "decimal")
    values["preparation"] |= given("text", "text_model")
    if options.k:
        values["k"] = f"{options.k[0]}..{options.k[-1]}"
    return TableConfig.parse(values), name


def _summary(published: "Published") -> list[str]:
    from dendroflow.publishing.results import REJECTS

    result = published.result.manifest
    k, rows = len(result.clusters), result.rows - result.rejected_rows
    lines = [f"{k} clusters in {rows:,} rows:" if k > 1 else f"One cluster of {rows:,} rows:"]
    for one in result.clusters:
        about = ": ".join(filter(None, [one.name, result.summaries.get(one.id)]))
        lines.append(f"{one.id:>5}{one.rows:>12,}{one.rows / rows:>8.1%}  {about}".rstrip())
    lines += map(_outcome, result.outcomes)
    if result.confidence:
        lines.append(f"Confidence: {result.confidence} ({result.confidence_figure:.2f} out of 1).")
    if result.levels[1:]:
        lines.append(_levels(result))
    if result.rejected_rows:
        lines.append(f"Rows without a label: {result.rejected_rows:,}. {REJECTS} says why.")
    lines += result.notes
    if not published.is_new:
        lines.append("The input and settings are those of a published result, so this is that one.")
    elif result.changes:
        lines.append(_changes(result.changes))
    if result.stale_since:
        lines.append(f"The input is stale: it holds the same rows as on {result.stale_since}.")
    if not published.is_current and (current := published.history.current):
        lines.append(f"A later date's result stays current: that of {current.day}.")
    return [*lines, *rebuilding_advice(published.history), f"Table: {result.table}"]


def _outcome(measure: "OutcomeMeasure") -> str:
    from dendroflow.pipelines.table.report.outcomes import outcome_text

    values = (f"{outcome_text(measure, it.value)} in {id_}" for id_, it in measure.clusters.items())
    return f"{measure.kind.capitalize()} of {measure.label}: {', '.join(values)}."


def _levels(tree: "ClusterTree") -> str:
    def described(level: int) -> str:
        mark = " (recommended)" if level == tree.recommended_level else ""
        return f"--level {level}{mark} has {len(tree.levels[level - 1].clusters)} clusters"

    others = (described(each.level) for each in tree.levels if each.level != tree.published_level)
    return f"This is level {tree.published_level} of {len(tree.levels)}: {', and '.join(others)}."


def _changes(changes: "Changes") -> str:
    def ids(clusters: list[int]) -> str:
        return " and ".join(", ".join(map(str, clusters)).rsplit(", ", 1))

    wording = {
        "birth": "{after} was born",
        "death": "{before} ended",
        "split": "{before} split into {after}",
        "merge": "{before} merged into {after}",
        "regrouping": "{before} regrouped into {after}",
    }
    news = [
        wording[one.kind].format(before=ids(one.before), after=ids(one.after))
        for one in changes.events
    ]
    moved = [f"{changes.moved_rows:,} rows moved"] if changes.moved_rows is not None else []
    return f"Since {changes.since}: {'; '.join(news + moved) or 'the same clusters'}."
