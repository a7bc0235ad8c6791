"""A table's first stage: copy its rows, fit a plan on a sample of them, and write the features.

Rows stream through this process a block at a time. Only a catalog table needs Spark.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

from dendroflow.errors import InputError
from dendroflow.preparation.column_profiles import ColumnProfile, KnownTypes, profile_columns
from dendroflow.preparation.features import featurize
from dendroflow.preparation.fit import fit_plan, true_name
from dendroflow.preparation.hashing import content_hash, hash_rows
from dendroflow.preparation.ids import Ids, count_ids, find_ids
from dendroflow.preparation.outcome_columns import (
    outcome_names,
    profile_outcomes,
    with_outcomes,
    without,
)
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.raw_rows import copy_rows, fingerprint, missing_shares, sample_rows
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.files import File
from dendroflow.sources.numbers import PLAIN
from dendroflow.sources.tables import format_of, read_source
from dendroflow.storage.inputs import InputProfile, read_rows, write_profile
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
) -> tuple[Plan, InputProfile]:
    """Copy the source's rows into the folder, describe them, and fit a plan.

    The decisions of an `earlier` plan are kept, unless it is `afresh`. The `day` is what an
    `aggregate` query knows as {date}, by default today in UTC.
    """
    folder.start_over()
    source, settings = config.source, config.preparation
    title = source.path or source.table or source.query or ""
    files, blocks = read_source(source, folder, keeps_gaps)
    has_nulls = all(format_of(file).gives != "cells" for file in files)
    if config.aggregate:
        from dendroflow.preparation.aggregation import aggregated  # Arrow's datasets load slowly.

        day = day or datetime.now(UTC).date()
        blocks = aggregated(blocks, config.aggregate, day, settings, has_nulls)
        title, has_nulls, keeps_gaps = f"{title}, aggregated for {day}", True, False
    with ThreadPoolExecutor(1) as background:
        # The same files give a query other rows on another day.
        digests = background.map(File.sha256, [] if config.aggregate else files)
        copied = copy_rows(folder, blocks, settings.missing_words)
    if not copied.rows:
        raise InputError(f"The input is empty: {title} has no rows")

    hashes = hash_rows(read_rows(folder))
    outcomes = outcome_names(config, names := copied.last_row.column_names)
    whole, ends_in_totals = sample_rows(folder, copied, hashes, outcomes)
    sample, settings = whole.drop_columns(outcomes), without(outcomes, settings)
    typed = KnownTypes(copied.typed_numbers, has_nulls, copied.orders)
    columns = profile_columns(sample, settings, earlier, typed)
    ids = _ids(folder, config, columns, copied.rows, earlier)
    if keeps_gaps and copied.has_gaps and ids.column and files:
        # Empty rows count only where rows are known by their numbers, which they would shift.
        return ingest(config, folder, earlier, keeps_gaps=False, afresh=afresh)
    plan = fit_plan(sample, settings, ids.column, earlier, columns, typed, afresh)
    if outcomes:
        columns += profile_outcomes(whole.select(outcomes), columns, settings, typed)
        columns.sort(key=lambda column: names.index(column.name))
        plan = with_outcomes(plan, names)
    formats = {each.name: each.number_format for each in columns}
    profile = InputProfile(
        source=title,
        files=[file.path for file in files],
        fingerprint=fingerprint(list(digests), folder),
        content_hash=content_hash(names, hashes),
        rows=copied.rows,
        columns={each.name: each.kind for each in columns},
        missing=missing_shares(folder, copied, columns, plan),
        id_column=ids.column,
        duplicate_ids=ids.duplicates,
        duplicate_examples=list(ids.examples),
        number_formats={name: each for name, each in formats.items() if each != PLAIN},
        ends_in_totals=ends_in_totals,
    )
    write_profile(folder, profile)
    return plan, profile


def _ids(
    folder: RunFolder,
    config: TableInput,
    columns: list[ColumnProfile],
    rows: int,
    earlier: Plan | None,
) -> Ids:
    names, settings = [column.name for column in columns], config.preparation
    if config.id:
        return count_ids(folder, true_name(config.id, names, "id"))
    if earlier and earlier.id_column and earlier.id_column in names:
        return count_ids(folder, earlier.id_column)
    features = {*settings.use, *settings.numbers, *settings.categories}
    features |= {*(earlier.used if earlier else [])}
    return find_ids(folder, [each for each in columns if each.name not in features], rows)
