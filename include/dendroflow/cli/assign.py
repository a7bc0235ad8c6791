"""`dendroflow assign`."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, date, datetime
from pathlib import Path

from dendroflow.cli.options import add_aggregate, described_by, place_of
from dendroflow.errors import InputError
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.settings import Source, dated


def add_options(parser: ArgumentParser) -> None:
    add = described_by(Source, parser.add_argument)
    add("model", metavar="TABLE|DIR", help="A table's name, or the folder of a result.")
    add("file", metavar="FILE", help="The new rows: a table, or a folder or glob of them.")
    add("--out", type=Path, metavar="DIR", default="assigned", help="Default: assigned.")
    add("--sheet")
    add("--encoding", default="utf-8")
    add("--filter", metavar="CONDITION")
    add_aggregate(parser.add_argument)
    add("--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="Default: today, in UTC.")
    add("--accept", action="store_true", help="Label the rows even if a gate finds them broken.")


def run(options: Namespace) -> int:
    from dendroflow.pipelines.table.assign import assign_rows
    from dendroflow.publishing import current
    from dendroflow.publishing.model.outliers import ODD
    from dendroflow.publishing.outputs import TABLES, check_out, replace_files
    from dendroflow.publishing.results import MANIFEST, Result

    given, out = Result(options.model), options.out
    result = given if given.exists(MANIFEST) else current(options.model)
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds a result, whose labels would be lost: change --out")
    source = {"path": place_of(options.file), "sheet": options.sheet, "encoding": options.encoding}
    day = options.date or datetime.now(UTC).date()
    source["filter"] = options.filter and dated(options.filter, day)
    preparation = result.manifest.config["preparation"]
    given_input = {"source": source, "preparation": preparation, "aggregate": options.aggregate}
    config = TableInput.parse(given_input)
    check_out(out, config.source, TABLES)
    with assign_rows(result, config, options.accept, options.date) as assigned:
        replace_files(assigned.files, assigned.files.names(), out)
    print(f"Labelled {assigned.labelled_rows:,} of {assigned.rows:,} rows, in {out.resolve()}")
    print(f"Odd rows, with an outlier score from {ODD}: {assigned.odd_rows:,}")
    return 0
