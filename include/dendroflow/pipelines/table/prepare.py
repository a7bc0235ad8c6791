"""A nightly table's prepare stage: reads the input, holds it to the gates, and measures drift."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from dendroflow.core.rows import Floats
from dendroflow.pipelines.table.gates import checks
from dendroflow.pipelines.table.gates.comparison import Comparison
from dendroflow.pipelines.table.gates.sample import sample_rows
from dendroflow.pipelines.table.gates.vectors import length_changes
from dendroflow.pipelines.table.records import InputCheck, write_reference
from dendroflow.pipelines.table.sample import write_sample
from dendroflow.pipelines.table.settings import Night
from dendroflow.preparation.event_logs import refuse_event_log
from dendroflow.preparation.plan import Plan, read_plan
from dendroflow.preparation.screening import points_to_fit, screen
from dendroflow.preparation.table_input import ingest
from dendroflow.publishing.model.reference import Reference
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.results import DamagedResult, Result
from dendroflow.spark.stored_rows import rows_of_run, runner_for
from dendroflow.storage.inputs import rejects_file
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import RunFolder

_MOST = 0.5
_RESCALE = 0.25


def run(night: Night, folder: RunFolder) -> Outcome:
    before = Result(night.baseline) if night.baseline else None
    is_alike = before is not None and checks.has_same(night, before.manifest, "id", "preparation")
    model = before.model if before and is_alike and _uses_same_columns(night, before) else None
    earlier = model.metadata.plan if model else None
    read = partial(ingest, night, folder, day=night.day, runner_for=runner_for)
    plan, profile = read(earlier, afresh=night.afresh)
    sample = sample_rows(table := rows_of_run(folder), profile)
    comparison, changes = None, []
    if before:
        comparison = Comparison(
            before, sample, profile, plan, (night.day - before.manifest.day).days
        )
        changes = checks.schema_changes(night, before.manifest, profile)
        changes += length_changes(before.model.metadata.plan, plan)
    check = InputCheck()
    if comparison and not _is_same_table(night, comparison, changes):
        comparison, check = None, InputCheck(is_another_table=True)
    is_gated = comparison and not (night.accept or _is_same_input(night, comparison))
    gated = comparison if is_gated else None
    if gated:
        checks.check_schema(night, changes)
    if model and (changes or check.is_another_table):
        model, (plan, profile) = None, read()
        sample = sample_rows(table := rows_of_run(folder), profile)
    if night.afresh or not model:  # A table that is under way goes on as it began.
        refuse_event_log(night, table, plan, profile)
    checks.check_ids(profile)
    if gated:
        checks.check_rows(night, gated.before.manifest, profile)
        checks.check_missing(night.gates, gated)

    dataset, rows = screen(table, model.metadata.plan if model else plan, night.sample, night.seed)
    if gated:
        checks.check_rejects(night, gated, dataset.rows, folder.uri(rejects_file()))
        checks.check_values(night.gates, gated)
    if model:
        check = _measure(night, model, plan, points_to_fit(folder, rows))
    if model and not check.keeps_scales:
        dataset, rows = screen(table, plan, night.sample, night.seed)
    write_sample(folder, rows)
    check.is_gated = bool(gated)
    check.write(folder)
    used = read_plan(folder)
    reference = Reference.of(sample, used.features, used.missing_words)
    with suppress(DamagedResult):  # The gates have said so, unless the run passes over them.
        if comparison and comparison.moves:
            reference = replace(reference, exchanged=comparison.moves.exchanged)
    write_reference(folder, reference)
    return Outcome(datasets=[dataset])


def _uses_same_columns(night: Night, before: Result) -> bool:
    """Whether no column of the earlier model has become an outcome, and no outcome a column."""
    plan, outcomes = before.model.metadata.plan, {name.casefold() for name in night.outcome}
    is_taken = any(name.casefold() in outcomes for name in (*plan.used, plan.id_column or ""))
    earlier = {name.casefold() for name in before.manifest.config.get("outcome", [])}
    return not is_taken and earlier <= outcomes


def _measure(night: Night, model: TableModel, plan: Plan, points: Floats) -> InputCheck:
    """Scales stay as long as they can, so that an unchanged row is the same point each night."""
    drift = model.histogram.drift(points)
    has_doubled = bool(len(points) >= 2 * model.histogram.counts.sum())
    starts_again = night.afresh or has_doubled or bool(plan.sentinels_beyond(model.metadata.plan))
    has_drifted = starts_again or drift > night.drift_limit
    rescales = starts_again or model.metadata.drift_since_scaling + drift > _RESCALE
    return InputCheck(
        drift=drift, has_drifted=has_drifted, keeps_scales=not (has_drifted and rescales)
    )


def _is_same_input(night: Night, comparison: Comparison) -> bool:
    """Then whatever differs comes from the settings."""
    before = comparison.before.manifest
    is_same_sheet = before.config["source"].get("sheet") == night.source.sheet
    return is_same_sheet and before.fingerprint == comparison.profile.fingerprint


def _is_same_table(night: Night, comparison: Comparison, schema_changes: list[str]) -> bool:
    """Without a name or an ID column to go by, a file at the same path may be another table."""
    before, columns = comparison.before.manifest, comparison.profile.columns
    shared = before.columns.keys() & columns.keys()
    is_alike = len(shared) > _MOST * len(before.columns | columns)
    if night.is_named or _is_same_input(night, comparison):
        return True
    if is_alike and before.id_column in shared:
        return True
    is_near = comparison.drift is not None and comparison.drift <= _MOST
    return not schema_changes and (is_near or any(each.name for each in before.clusters))
