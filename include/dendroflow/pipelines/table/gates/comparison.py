"""Compares a sample of rows with a published result, and names what has broken."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from dendroflow.pipelines.table.gates import columns, elapsed_time
from dendroflow.pipelines.table.gates.batches import beyond_selection
from dendroflow.pipelines.table.gates.changes import Change, Fault
from dendroflow.pipelines.table.gates.moves import Moves, count_moves, moved_rows
from dendroflow.pipelines.table.gates.relations import relation_faults
from dendroflow.pipelines.table.gates.settings import Gates
from dendroflow.pipelines.table.gates.spikes import Spikes
from dendroflow.pipelines.table.gates.statistics import share
from dendroflow.pipelines.table.gates.summaries import Summaries
from dendroflow.pipelines.table.gates.vectors import vector_faults
from dendroflow.preparation.apply import Prepared, apply_plan
from dendroflow.preparation.plan import Feature, LeftOut, Plan, Vector, Words
from dendroflow.publishing.model.outliers import ODD
from dendroflow.publishing.model.reference import Reference, RowSample
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.results import Result
from dendroflow.storage.inputs import InputProfile

_DEFAULTS = Gates.parse({})
_OTHER_SIZE = 0.1
_ODD_ROWS = 0.25


@dataclass
class Comparison:
    before: Result
    sample: RowSample
    profile: InputProfile
    plan: Plan
    """The later rows' own plan."""
    days: int
    is_batch: bool = False

    def faults(self, limits: Gates) -> list[Fault]:
        """A column is held to the first gate that describes it, so that one switch passes it."""
        earlier, prepared = self._model.metadata.plan, self.prepared
        if prepared and (found := [*vector_faults(earlier, self.plan, prepared.points, limits)]):
            return found
        found, blamed = [], set[str]()
        for fault, has_failed in self._diagnoses(limits):
            if has_failed and not blamed.intersection(fault.columns):
                found.append(fault)
            blamed.update(fault.columns)
        if self.is_batch and self._changes:
            found = beyond_selection(found, self._changes)
        elif self.is_batch and not self._has_many_odd_rows():
            found = [each for each in found if each.gate == "recoded"]
        return found if blamed else list(self._misaligned(limits))

    def missing_before(self, name: str) -> float:
        """A column's earlier share of missing values, with those that the settings now add.

        A new sentinel is added too, and left to the gates on values, which can name it.
        """
        then, reference = self.before.manifest.missing.get(name, 0), self._model.reference
        then = min(then + self.plan.sentinels_beyond(self._model.metadata.plan).get(name, 0), 1)
        change = next((each for each in self._changes if each.name == name), None)
        if not (change and reference):
            return then
        return then + share(np.isnan(change.rows_before) & ~np.isnan(reference.column(name)))

    @cached_property
    def columns(self) -> list[Feature]:
        """Those that both nights' settings use, in their earlier roles."""
        idle = {
            each.name
            for each in self.plan.columns
            if isinstance(each, LeftOut) and each.reason in ("ignored", "outcome", "id")
        }
        used = self.profile.columns.keys() - idle
        return [each for each in self._model.metadata.plan.features if each.name in used]

    @cached_property
    def prepared(self) -> Prepared | None:
        """The sample by the earlier plan, unless a column of that is gone."""
        plan = self._model.metadata.plan
        is_readable = {*plan.used} <= self.profile.columns.keys()
        return apply_plan(plan, self.sample.rows) if is_readable else None

    @cached_property
    def drift(self) -> float | None:
        has_points = self.prepared and len(self.prepared.points)
        return (
            self._model.histogram.drift(self.prepared.points)
            if self.prepared and has_points
            else None
        )

    @cached_property
    def moves(self) -> Moves | None:
        name = self.profile.id_column
        if not (name and name == self.before.manifest.id_column and self._assigned):
            return None
        return count_moves(self.before, self.sample.rows[name], self._assigned["cluster"])

    @cached_property
    def _model(self) -> TableModel:
        return self.before.model.reading(self.profile.number_formats)

    @cached_property
    def _assigned(self) -> pa.Table | None:
        return self._model.assign(self.sample.rows) if self.prepared else None

    @cached_property
    def _missing_words(self) -> list[str]:
        """Those of both nights' settings, so that a change of them is no change of the values."""
        return [*self._model.metadata.plan.missing_words, *self.plan.missing_words]

    @cached_property
    def _usual_moves(self) -> float:
        return self._model.reference.exchanged if self._model.reference else np.nan

    @cached_property
    def _ids_may_be_lines(self) -> bool:
        """Line numbers name other rows each night, and only a history shows that these are none."""
        if not self.sample.ids_count_rows:
            return False
        is_resized = abs(self.profile.rows / self.before.manifest.rows - 1) > _OTHER_SIZE
        return self.is_batch or (is_resized and np.isnan(self._usual_moves))

    @cached_property
    def _changes(self) -> list[Change]:
        then, missing_words = self._model.reference, self._missing_words
        if then is None:
            return []
        now = Reference.of(self.sample, self.columns, missing_words, then)
        _, *places = np.intersect1d(then.keys, now.keys, return_indices=True)
        moves = self.moves
        is_shuffled = self._ids_may_be_lines and moves and moves.exchanged >= moves.by_chance / 2
        if is_shuffled or self.profile.id_column != self.before.manifest.id_column:
            places = [each[:0] for each in places]
        words, changes = now.words.tolist(), []
        for column in (each for each in self.columns if not isinstance(each, Vector)):
            earlier, later = then.without(column, missing_words), now.column(column.name)
            its_words = words if isinstance(column, Words) else ()
            changes.append(Change(column.name, earlier, later, (places[0], places[1]), its_words))
        changes = [each for each in changes if len(each.before) and len(each.after)]
        elapsed_time.set_steps(changes, self.days)
        return changes

    @cached_property
    def _is_long_gap(self) -> bool:
        return elapsed_time.is_long_gap(self._changes, self.days)

    def _has_many_odd_rows(self) -> bool:
        """Without a reference, only this tells a broken batch from one segment's rows."""
        scores = self._assigned["outlier"].drop_null().to_numpy() if self._assigned else []
        return share(np.asarray(scores) >= ODD) >= _ODD_ROWS

    def _diagnoses(self, limits: Gates) -> Iterator[tuple[Fault, bool]]:
        """What the default limits or the given ones find, and whether the given ones do."""
        if self._model.reference is None:
            yield from self._from_summaries(limits)
            return
        related = list(relation_faults(self._changes))
        yield from ((each, limits.swapped) for each in related if each.gate == "swapped")
        spikes = Spikes(self._changes, self._is_long_gap)
        checks: dict[str, Callable[[Change, float], Fault | None]] = {
            "constant": columns.constant,
            "flipped": columns.flipped,
            "rescaled": columns.rescaled,
            "recoded": columns.recoded,
            "shifted": columns.shifted,
            "spike": spikes.in_column,
            "out_of_range": columns.out_of_range,
        }
        for gate, check in checks.items():
            for change in self._changes:
                yield from _judged(partial(check, change), gate, limits)
        yield from _judged(spikes.in_rows, "spike", limits)
        yield from ((each, getattr(limits, each.gate)) for each in related)

    def _from_summaries(self, limits: Gates) -> Iterator[tuple[Fault, bool]]:
        sample, points, model = self.sample, None, self._model
        if self.prepared and len(self.prepared.points):
            sample = sample._replace(rows=sample.rows.filter(self.prepared.accepted))
            points = self.prepared.points
        now = Reference.of(sample, self.columns, self._missing_words)
        summaries = Summaries(model.metadata.plan, model.histogram, now, points, self.days)
        switched_on = {gate: limit for gate, limit in limits if limit}
        for fault in summaries.faults(_DEFAULTS.model_copy(update=switched_on)):
            yield fault, fault.gate in switched_on

    def _misaligned(self, limits: Gates) -> Iterator[Fault]:
        if not (limits.moved_rows and self.moves) or self._ids_may_be_lines:
            return
        arguments = self._usual_moves, limits.moved_rows, self._changes, self._is_long_gap
        if reason := moved_rows(self.moves, *arguments):
            name = str(self.profile.id_column)
            yield Fault("moved_rows", (name,), f"by {name!r}, {reason}")


def _judged(
    check: Callable[[float], Fault | None], gate: str, limits: Gates
) -> Iterator[tuple[Fault, bool]]:
    limit, default = getattr(limits, gate), getattr(_DEFAULTS, gate)
    if limit and (fault := check(limit)):
        yield fault, True
    elif limit != default and (fault := check(default)):
        yield fault, False
