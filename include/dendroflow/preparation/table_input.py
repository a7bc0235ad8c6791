"""A table's first stage: copy its rows, fit a plan on a sample of them, and write the features.

Every step takes the rows a part at a time. Only a catalog table needs Spark.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime

from dendroflow.core.runner import Runner, Threads
from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile, KnownTypes, profile_columns
from dendroflow.preparation.copying import copy_rows, copy_splits
from dendroflow.preparation.features import featurize
from dendroflow.preparation.fit import fit_plan, true_name
from dendroflow.preparation.hashing import content_hash
from dendroflow.preparation.ids import Ids, count_ids, find_ids
from dendroflow.preparation.needed_columns import needed_columns
from dendroflow.preparation.outcome_columns import (
    outcome_names,
    profile_outcomes,
    with_outcomes,
    without,
)
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.raw_rows import fingerprint, missing_shares, sample_rows
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.numbers import PLAIN
from dendroflow.sources.tables import open_source
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import InputProfile, stored_rows, write_profile
from dendroflow.storage.parts import Parts
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import RunFolder


def run(config: TableInput, folder: RunFolder) -> Outcome:
    plan, _ = ingest(config, folder)
    return Outcome(datasets=[featurize(folder, plan)])


def ingest(
    config: TableInput,
    folder: RunFolder,
    earlier: Plan | None = None,
    keeps_gaps: bool = True,
    afresh: bool = False,
    day: date | None = None,
    runner_for: Callable[[int, Folder], Runner] = lambda *_: Threads(),
) -> tuple[Plan, InputProfile]:
    """Copy the source's rows into the folder, describe them, and fit a plan.

    The decisions of an `earlier` plan are kept, unless it is `afresh`. The `day` is what an
    `aggregate` query knows as {date}, by default today in UTC. `runner_for` says where a
    pass over so many rows runs.
    """
    folder.start_over()
    source, settings = config.source, config.preparation
    title = source.path or source.table or source.query or ""
    title += f" where {source.filter}" if source.filter else ""
    scan = open_source(source, folder, keeps_gaps, needed_columns(config))
    has_nulls, files = scan.has_nulls, scan.files
    if config.aggregate:
        from dendroflow.preparation.aggregation import aggregated  # Arrow's datasets load slowly.

        day = day or datetime.now(UTC).date()
        blocks = aggregated(scan.blocks(), config.aggregate, day, settings, has_nulls)
        copied = copy_rows(folder, blocks, settings.missing_words)
        title, has_nulls, keeps_gaps = f"{title}, aggregated for {day}", True, False
    elif not scan.can_split:
        copied = copy_rows(folder, scan.blocks(), settings.missing_words)
    else:
        copied = copy_splits(
            folder, scan.splits, settings.missing_words, runner_for(scan.rows, folder)
        )
    if not copied.rows:
        raise InputError(f"The input is empty: {title} has no rows")

    table = stored_rows(folder, runner_for(copied.rows, folder))
    # The same files give a query other rows on another day.
    digest = fingerprint(table, []) if config.aggregate else scan.fingerprint
    digest = digest or fingerprint(table, files)
    outcomes = outcome_names(config, names := copied.last_row.column_names)
    whole, ends_in_totals = sample_rows(table, copied, outcomes)
    sample, settings = whole.drop_columns(outcomes), without(outcomes, settings)
    typed = KnownTypes(copied.typed_numbers, has_nulls, copied.orders)
    columns = profile_columns(sample, settings, earlier, typed)
    ids = _ids(table, config, columns, earlier)
    if keeps_gaps and copied.has_gaps and ids.column and files:
        # Empty rows count only where rows are known by their numbers, which they would shift.
        return ingest(config, folder, earlier, False, afresh, runner_for=runner_for)
    plan = fit_plan(sample, settings, ids.column, earlier, columns, typed, afresh)
    if outcomes:
        columns += profile_outcomes(whole.select(outcomes), columns, settings, typed)
        columns.sort(key=lambda column: names.index(column.name))
        plan = with_outcomes(plan, names)
    formats = {each.name: each.number_format for each in columns}
    profile = InputProfile(
        source=title,
        version=scan.version,
        files=[file.path for file in files],
        fingerprint=digest,
        content_hash=content_hash(names, copied.hash_sums),
        rows=copied.rows,
        columns={each.name: each.kind for each in columns},
        missing=missing_shares(table, copied, columns, plan),
        id_column=ids.column,
        duplicate_ids=ids.duplicates,
        duplicate_examples=list(ids.examples),
        number_formats={name: each for name, each in formats.items() if each != PLAIN},
        ends_in_totals=ends_in_totals,
    )
    write_profile(folder, profile)
    return plan, profile


def _ids(
    table: Parts, config: TableInput, columns: list[ColumnProfile], earlier: Plan | None
) -> Ids:
    names, settings = [column.name for column in columns], config.preparation
    if config.id:
        return count_ids(table, true_name(config.id, names, "id"))
    if earlier and earlier.id_column and earlier.id_column in names:
        return count_ids(table, earlier.id_column)
    features = {*settings.use, *settings.numbers, *settings.categories}
    features |= {*(earlier.used if earlier else [])}
    return find_ids(table, [each for each in columns if each.name not in features])
