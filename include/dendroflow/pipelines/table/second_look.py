"""Looks again at the rows that the sample's model finds strange, for groups that were too rare."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from dendroflow.core.choice.isolated_groups import Group, isolated_groups
from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.models.rare_groups import Balls, usual_division, with_rare_groups
from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import logged, read_numbers
from dendroflow.preparation.features import PreparedPart, Preparer
from dendroflow.preparation.plan import Number, Plan
from dendroflow.preparation.sampling import Ranked, lowest
from dendroflow.publishing.labelled_rows import LabelledRows, PartLabels
from dendroflow.publishing.model.outliers import in_radii
from dendroflow.publishing.model.table_model import ClusterBounds, TableModel
from dendroflow.storage.parts import Part

_STRANGE = 1.5
"""A row's distance from its cluster's centre, in radii that hold nearly all the cluster."""
_MOST_ROWS, _LEAST_SAMPLE, _MOST_CELLS = 30_000, 2000, 600_000
_MOST_GROUPS = 10
_LEAST_RADIUS, _LEAST_UNIT = 0.5, 0.05
_TIED = 0.05
"""A feature is no measurement if this share of the rows have one value of it."""
_SPREAD = 0.2
"""Of a far group's distance: how far most of its values may lie from their middle."""


class _Space(NamedTuple):
    """Each measurement in units of its spread within the clusters, so that noise hides no group."""

    preparer: Preparer
    features: list[int]
    units: Floats

    def points(self, part: PreparedPart) -> Floats:
        return np.ascontiguousarray(part.prepared.points[:, self.features] / self.units)


def rare_groups(labelled: LabelledRows, model: TableModel, sample: Floats, most: int) -> Balls:
    """Up to `most`, the largest first. `sample` has the features that the model was fitted on."""
    table, sample = labelled.table, np.ascontiguousarray(sample[:, model.metadata.features])
    labels = model.predictor.predict(sample)
    units = _units(sample, model.bounds.centres[labels])
    space = _Space(Preparer.of_run(table.folder), model.metadata.features, units)
    bounds = ClusterBounds.of(sample / units, labels, model.predictor.k)
    size = min(max(_MOST_CELLS // len(units), _LEAST_SAMPLE), _MOST_ROWS)
    work = partial(_find_strange_rows, space, bounds, model.hierarchy.division.labels, size)
    keys, places = lowest(table.map_batches(work), size)
    strange = space.preparer.prepare_rows(table.take(places, space.preparer.columns), places)
    rows_each = 2.0**64 / float(keys.max()) if len(keys) == size else 1

    def is_likely(group: Group) -> bool:
        """So that a heavy tail seldom costs a further pass."""
        near = (np.linalg.norm(sample / units - group.centre, axis=1) <= group.moat).sum()
        expected = len(group.members) * rows_each * len(sample) / len(labelled)
        return bool(
            near <= 3 * expected + 3
            and strange.prepared.has_unknown[group.members].mean() < 0.5
            and _is_compact(strange.rows.take(group.members), space.preparer.plan, model.bounds)
        )

    groups = list(filter(is_likely, isolated_groups(space.points(strange), _usual_radius(bounds))))
    groups = sorted(groups, key=lambda each: -len(each.members))[:_MOST_GROUPS]
    centres, radii = [each.centre for each in groups], [each.radius for each in groups]
    balls = Balls(units, np.array(centres), np.array(radii))
    if not groups:
        return balls
    limits = np.array([(each.core, each.moat) for each in groups]).T
    counts = np.sum(list(table.map(partial(_count_rows_near, space, balls, limits))), axis=0)
    is_kept = [
        each.is_isolated(in_core, in_moat) and in_core <= 3 * len(each.members) * rows_each
        for each, (in_core, in_moat) in zip(groups, counts, strict=True)
    ]
    return balls[np.flatnonzero(is_kept)[:most]]


def with_groups(model: TableModel, balls: Balls) -> TableModel:
    # A ball holds all its rows. An endless radius leaves other rows' outlier scores as they are.
    radii = np.append(model.bounds.radii, np.full(len(balls), np.inf))
    bounds = ClusterBounds(np.vstack([model.bounds.centres, balls.centres * balls.units]), radii)
    return replace(model, hierarchy=with_rare_groups(model.hierarchy, balls), bounds=bounds)


def without_groups(model: TableModel) -> TableModel:
    """As it was fitted on its sample."""
    if (division := usual_division(model.hierarchy.division)) is model.hierarchy.division:
        return model
    levels, k = model.hierarchy.levels.of_leaves(np.arange(division.leaves)), division.model.k
    bounds = ClusterBounds(model.bounds.centres[:k], model.bounds.radii[:k])
    return replace(model, hierarchy=Hierarchy(division, levels), bounds=bounds)


def _units(sample: Floats, centres: Floats) -> Floats:
    ties = [np.unique(each, return_counts=True)[1].max() for each in sample.T]
    spreads = np.maximum((sample - centres).std(axis=0), _LEAST_UNIT)
    return np.where(np.array(ties) < _TIED * len(sample), spreads, 1)


def _usual_radius(bounds: ClusterBounds) -> float:
    return max(float(np.median(bounds.radii[np.isfinite(bounds.radii)])), _LEAST_RADIUS)


def _find_strange_rows(
    space: _Space, bounds: ClusterBounds, labels: Ints, size: int, parts: Sequence[Part]
) -> Ranked:
    def strange(part: Part) -> Ranked:
        accepted, labelled = PartLabels.read(part)
        points = space.points(space.preparer.prepare(part))
        distances = in_radii(points, bounds.centres, bounds.radii, labels[labelled.leaves])
        places = part.places[accepted][distances >= _STRANGE]
        return Ranked(hash_array(places), places)

    return lowest(map(strange, parts), size)


def _is_compact(rows: pa.Table, plan: Plan, bounds: ClusterBounds) -> bool:
    """Before clipping too, which gathers outliers of any size at a column's limits."""
    for column in (each for each in plan.features if isinstance(each, Number)):
        values = read_numbers(rows[column.name], column, plan.missing_words).values
        if len(values := values[~np.isnan(values)].clip(-1e150, 1e150)):
            ends = logged(np.quantile(values, [0.1, 0.5, 0.9]), column.log_unit)
            low, middle, high = (ends - column.centre) / column.scale
            if (high - low) / 2 > max(_usual_radius(bounds), _SPREAD * abs(middle)):
                return False
    return True


def _count_rows_near(space: _Space, balls: Balls, limits: Floats, part: Part) -> Ints:
    """As (balls, limits)."""
    distances = balls.distances(space.preparer.prepare(part).prepared.points[:, space.features])
    return np.column_stack([(distances <= each).sum(axis=0) for each in limits])
