"""A table's saved model: its preparation, and what labels rows. JSON and plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from dendroflow.core.choice.density_rule import Basis
from dendroflow.core.models import KINDS, ClusterModel, Nearest, from_arrays, to_arrays
from dendroflow.core.models.borders import Borders
from dendroflow.core.models.division import Division
from dendroflow.core.models.hierarchy import Hierarchy, Levels
from dendroflow.core.models.rare_groups import Balls, WithRareGroups, usual_division
from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import apply_plan, read_scores
from dendroflow.preparation.column_profiles import number_formats_in
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.model.drift import DriftHistogram
from dendroflow.publishing.model.outliers import in_radii, outlier_scores
from dendroflow.publishing.model.reference import Reference
from dendroflow.sources.frames import as_table
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import NumberFormat
from dendroflow.storage.records import Record

METADATA, ARRAYS = "model.json", "model.npz"
NOWHERE = -1
_USUAL_SHARE = 0.99
_COMPLETIONS = 8


@dataclass(frozen=True, eq=False)
class ClusterBounds:
    """A ball that holds nearly all of each cluster. A row beyond it is of a new kind."""

    centres: Floats
    radii: Floats

    @classmethod
    def of(cls, points: Floats, labels: Ints, k: int) -> Self:
        centres, radii = np.zeros((k, points.shape[1])), np.full(k, np.inf)
        for cluster in np.unique(labels):
            own = points[labels == cluster]
            centres[cluster] = own.mean(axis=0)
            reach = np.linalg.norm(own - centres[cluster], axis=1)
            radii[cluster] = np.quantile(reach, _USUAL_SHARE, method="higher") + 1e-6
        return cls(centres, radii)

    def holds(self, points: Floats, labels: Ints) -> np.ndarray:
        return np.linalg.norm(points - self.centres[labels], axis=1) <= self.radii[labels]


class Labelled(NamedTuple):
    leaves: Ints
    """Each row's leaf of the hierarchy."""
    certainty: Floats
    outliers: Floats


_KINDS = {
    **KINDS,
    "census": DriftHistogram,
    "extents": ClusterBounds,
    "reference": Reference,
    "borders": Borders,
    "levels": Levels,
    "balls": Balls,
}
_STORED_AS = {
    "selected": "guide",
    "bounds": "extents",
    "histogram": "census",
    "reference": "reference",
}
_PREDICTOR = "assigner"


class ModelMetadata(Record):
    format: Literal[1, 2] = 2  # type: ignore[assignment]
    plan: Plan
    features: list[int]
    """Which of the plan's features the clusters were fitted on."""
    ids: list[int]
    """The ID of each of the hierarchy's clusters, of which the predictor's labels are the first."""
    algorithm: str
    guide_algorithm: str
    guide_shares: list[float]
    basis: Basis
    drift_since_scaling: float
    """The sum of the drifts that have led to a new histogram on these scales."""


@dataclass(frozen=True, eq=False)
class TableModel:
    metadata: ModelMetadata
    hierarchy: Hierarchy
    selected: ClusterModel
    """The clusters that decided k. They are the predictor's own, unless an algorithm was named."""
    bounds: ClusterBounds
    histogram: DriftHistogram
    reference: Reference | None = None
    """What the next night's gates compare with. Release 0.2.0 stored none."""

    @property
    def predictor(self) -> ClusterModel:
        """What gives the recommended level."""
        return self.hierarchy.division.model

    def assign(self, rows: Any) -> pa.Table:
        """Label an Arrow table or a DataFrame that has the input's columns.

        Returns the columns of `labels.parquet` but for `id`, or else nulls and the `reason`.
        """
        rows = as_table(rows)
        return self.reading(number_formats_in(rows, self.metadata.plan)).assign_as_read(rows)

    def assign_as_read(self, rows: pa.Table) -> pa.Table:
        """`assign` for plain rows whose number formats `reading` has settled."""
        prepared = apply_plan(self.metadata.plan, rows)
        accepted = prepared.accepted
        columns = self.columns(self.label(rows.filter(accepted), prepared.points))
        labels = pa.table(columns).take(pa.array(np.cumsum(accepted) - 1, mask=~accepted))
        reasons = np.full(len(accepted), None)
        reasons[~accepted] = prepared.reasons
        return labels.add_column(1, "reason", pa.array(reasons, pa.string()))

    def label(self, rows: pa.Table, points: Floats) -> Labelled:
        """For accepted rows, given their features. One with unknown cells goes by its average."""
        own, hierarchy = np.ascontiguousarray(points[:, self.metadata.features]), self.hierarchy
        leaves = hierarchy.division.predict(own)
        outliers = self.outliers(rows, points, hierarchy.division.labels[leaves])
        certainty = hierarchy.certainty(own, leaves)
        gaps, average = self._over_completions(rows, hierarchy.division.probabilities)
        if len(gaps):
            leaves[gaps] = hierarchy.division.likeliest(average)
            is_own = hierarchy.published == hierarchy.published[leaves[gaps], None]
            certainty[gaps] = (average * is_own).sum(axis=1)
        return Labelled(leaves.astype(np.int32), certainty.round(3).astype(np.float32), outliers)

    def probabilities(self, rows: pa.Table, points: Floats) -> dict[int, Floats]:
        """Of accepted rows, for each published cluster's ID."""
        clusters, found = self.hierarchy.probabilities(points[:, self.metadata.features])
        gaps, average = self._over_completions(rows, lambda it: self.hierarchy.probabilities(it)[1])
        found[gaps] = average
        return {self.metadata.ids[at]: each for at, each in zip(clusters, found.T, strict=True)}

    def _over_completions(self, rows: pa.Table, of: Callable[[Floats], Floats]) -> tuple[Ints, Any]:
        """The rows with unknown cells, and the mean of a function of their completed features."""
        plan, features = self.metadata.plan, self.metadata.features
        gaps = np.flatnonzero(np.isnan(read_scores(plan, rows).columns).any(axis=0))
        incomplete, draws = rows.take(gaps), range(_COMPLETIONS if len(gaps) else 0)
        completed = (apply_plan(plan, incomplete, draw).points[:, features] for draw in draws)
        return gaps, sum(map(of, completed)) / _COMPLETIONS

    def columns(self, labelled: Labelled) -> dict[str, np.ndarray]:
        """Those of `labels.parquet`, but for `id`."""
        ids = np.array(self.metadata.ids, np.int32)[self.hierarchy.clusters]
        levels = {f"level_{at}": each[labelled.leaves] for at, each in enumerate(ids, 1)}
        scores = {"certainty": labelled.certainty, "outlier": labelled.outliers}
        return {"cluster": levels[f"level_{self.hierarchy.levels.published + 1}"]} | levels | scores

    def outliers(self, rows: pa.Table, points: Floats, labels: Ints) -> Floats:
        """The `outlier` score of accepted rows, given their features and the predictor's labels."""
        own = points[:, self.metadata.features]
        from_cluster = in_radii(own, self.bounds.centres, self.bounds.radii, labels)
        distances = np.maximum(from_cluster, self.histogram.distances(points))
        return outlier_scores(self.metadata.plan, rows, points, distances)

    def reading(self, number_formats: dict[str, NumberFormat]) -> Self:
        """This model, for a file that writes its numbers in these ways."""
        plan = self.metadata.plan.reading(number_formats)
        return replace(self, metadata=self.metadata.model_copy(update={"plan": plan}))

    def place(self, rows: pa.Table, number_formats: dict[str, NumberFormat]) -> Ints:
        """The finest ID of each row that lies within its cluster's bounds, or `NOWHERE`."""
        prepared = apply_plan(self.metadata.plan.reading(number_formats), rows)
        leaves, is_within = self.locate(prepared.points)
        ids = np.array(self.metadata.ids)[self.hierarchy.clusters[-1]]
        places = np.full(len(rows), NOWHERE)
        places[prepared.accepted] = np.where(is_within, ids[leaves], NOWHERE)
        return places

    def locate(self, points: Floats) -> tuple[Ints, np.ndarray]:
        """Each point's leaf, and whether it lies within its cluster's bounds."""
        own, division = points[:, self.metadata.features], self.hierarchy.division
        leaves = division.predict(own)
        return leaves, self.bounds.holds(own, division.labels[leaves])

    def keeping(self, is_kept: np.ndarray) -> Self:
        """With only these of the hierarchy's leaves. The IDs are then void."""
        labels = np.unique(self.hierarchy.division.labels[is_kept])
        bounds = ClusterBounds(self.bounds.centres[labels], self.bounds.radii[labels])
        model = replace(self, hierarchy=self.hierarchy.keeping(is_kept), bounds=bounds)
        if self.selected is not self.predictor:
            return model
        shares = [self.metadata.guide_shares[at] for at in labels]
        return replace(
            model,
            selected=model.predictor,
            metadata=model.metadata.model_copy(update={"guide_shares": shares}),
        )

    def with_ids(self, ids: list[int]) -> Self:
        return replace(self, metadata=self.metadata.model_copy(update={"ids": ids, "format": 2}))

    def save(self, folder: Folder) -> None:
        parts = {key: part for name, key in _STORED_AS.items() if (part := getattr(self, name))}
        if self.selected is self.predictor:
            del parts["guide"]
        parts |= _parts_of(self.hierarchy.division, _PREDICTOR) | {"levels": self.hierarchy.levels}
        save_parts(folder, ARRAYS, parts)
        folder.write_text(METADATA, self.metadata.model_dump_json(indent=1))

    @classmethod
    def load(cls, folder: Folder) -> Self:
        metadata = ModelMetadata.model_validate_json(folder.read_text(METADATA))
        parts = load_parts(folder, ARRAYS)
        parts.setdefault("guide", parts[_PREDICTOR])
        hierarchy = (
            Hierarchy(_division_of(parts, _PREDICTOR), parts["levels"])
            if metadata.format > 1
            else _of_one_level(parts[_PREDICTOR], parts["extents"])
        )
        others = {name: parts[key] for name, key in _STORED_AS.items() if key in parts}
        return cls(metadata, hierarchy, **others)


def _parts_of(division: Division, name: str) -> dict[str, Any]:
    """The model that divides label 2 of `name` is stored as `name-2`."""
    usual = usual_division(division)
    parts: dict[str, Any] = {name: usual.model, f"{name}-borders": usual.borders}
    if isinstance(division.model, WithRareGroups):
        parts[f"{name}-rare"] = division.model.balls
    for label, part in division.parts.items():
        parts |= _parts_of(part, f"{name}-{label}")
    return {key: part for key, part in parts.items() if part}


def _division_of(parts: dict[str, Any], name: str) -> Division:
    model, borders = parts[name], parts.get(f"{name}-borders")
    if balls := parts.get(f"{name}-rare"):
        model, borders = WithRareGroups(model, borders, balls), None
    names = {label: f"{name}-{label}" for label in range(model.k)}
    finer = {label: _division_of(parts, key) for label, key in names.items() if key in parts}
    return Division(model, borders, finer)


def _of_one_level(model: ClusterModel, bounds: ClusterBounds) -> Hierarchy:
    """Format 1 has neither levels nor borders."""
    borders = None
    if isinstance(model, Nearest) and len(model.rows) > model.k:
        borders = Borders.of_rows(model.rows, model.labels)
    elif not hasattr(model, "probabilities"):
        centres = (
            model.rows[np.argsort(model.labels)] if isinstance(model, Nearest) else bounds.centres
        )
        borders = Borders.of_balls(centres, bounds.radii)
    return Hierarchy(Division(model, borders), Levels.single(model.k))


def save_parts(folder: Folder, file_name: str, parts: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    for name, part in parts.items():
        arrays |= to_arrays(part, name, _KINDS)
    with folder.create(file_name) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_parts(folder: Folder, file_name: str) -> dict[str, Any]:
    with folder.open(file_name) as file, np.load(file, allow_pickle=False) as saved:
        return {name: from_arrays(saved, name, _KINDS) for name in saved if "." not in name}
