"""A nightly table's prepare stage: lands the input, holds it to the gates, and measures drift."""

from pyspark.sql import SparkSession

from dendroflow.config.table import Night
from dendroflow.core.rows import Floats
from dendroflow.core.runner import Threads
from dendroflow.nightly import gates
from dendroflow.nightly.model import Model
from dendroflow.nightly.records import Admission
from dendroflow.nightly.results import Manifest, Result
from dendroflow.nightly.sample import draw_sample
from dendroflow.stages.prepare import featurize, land
from dendroflow.storage.intake import Intake, rejects_file
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import RunFolder

_MOST = 0.5
_RESCALE = 0.25


def run(spark: SparkSession, night: Night, folder: RunFolder) -> Outcome:
    before = Result(night.baseline) if night.baseline else None
    model = before.model if before and _prepares_alike(night, before.manifest) else None
    plan, intake = land(spark, night, folder, earlier=model.card.plan if model else None)
    changes = gates.schema_changes(night, before.manifest, intake) if before else []
    is_sure = before is not None and _is_surely_the_same(night, before.manifest, intake)
    gated = before if is_sure and not night.accept else None
    if gated:
        gates.check_schema(night, changes)
    if model and changes:
        model, (plan, intake) = None, land(spark, night, folder)
    gates.check_ids(intake)
    if gated:
        gates.check_input(night, gated.manifest, intake, gated.model.card.plan.used)

    dataset, admission = featurize(folder, model.card.plan if model else plan), Admission()
    if model:
        sample = draw_sample(folder, dataset, night.sample, night.seed, Threads())
        admission = _measure(night, model, sample.points)
    if before and not is_sure and (admission.drift is None or admission.drift > _MOST):
        admission = Admission(is_another_table=True)
        plan = land(spark, night, folder)[0] if model else plan
    if model and not admission.keeps_scales:
        dataset = featurize(folder, plan)
    if gated:
        rejected = 1 - dataset.rows / intake.rows
        gates.check_rejects(night, gated.manifest, rejected, folder.uri(rejects_file()))
    admission.is_gated = bool(gated)
    admission.write(folder)
    return Outcome(datasets=[dataset])


def _measure(night: Night, model: Model, points: Floats) -> Admission:
    """Scales stay as long as they can, so that an unchanged row is the same point each night."""
    drift = model.census.drift(points)
    starts_again = night.afresh or bool(len(points) >= 2 * model.census.counts.sum())
    has_drifted = starts_again or drift > night.drift_limit
    rescales = starts_again or model.card.drift_since_scaling + drift > _RESCALE
    return Admission(
        drift=drift, has_drifted=has_drifted, keeps_scales=not (has_drifted and rescales)
    )


def _prepares_alike(night: Night, before: Manifest) -> bool:
    recipe = night.recipe()
    return all(recipe[key] == before.config.get(key) for key in ("id", "preparation"))


def _is_surely_the_same(night: Night, before: Manifest, intake: Intake) -> bool:
    """Without a name or an ID column to go by, a file at the same path may be another table."""
    shared = before.columns.keys() & intake.columns.keys()
    is_alike = len(shared) > _MOST * len(before.columns | intake.columns)
    return night.is_named or (is_alike and before.id_column in shared)
