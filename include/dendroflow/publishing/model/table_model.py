"""A table's saved model: its preparation, and what labels rows. JSON and plain arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dendroflow.core.choice.rule import Basis
from dendroflow.core.models import KINDS, ClusterModel, from_arrays, to_arrays
from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.column_profiles import number_formats_in
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.model.drift import DriftHistogram
from dendroflow.publishing.model.outliers import in_radii, outlier_scores
from dendroflow.publishing.model.reference import Reference
from dendroflow.sources.blocks import plain
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import NumberFormat
from dendroflow.storage.records import Record

METADATA, ARRAYS = "model.json", "model.npz"
NOWHERE = -1
_USUAL_SHARE = 0.99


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


_KINDS = {**KINDS, "census": DriftHistogram, "extents": ClusterBounds, "reference": Reference}
_STORED_AS = {
    "predictor": "assigner",
    "selected": "guide",
    "bounds": "extents",
    "histogram": "census",
    "reference": "reference",
}


class ModelMetadata(Record):
    plan: Plan
    features: list[int]
    """Which of the plan's features the clusters were fitted on."""
    ids: list[int]
    """The cluster ID of each of the predictor's labels."""
    algorithm: str
    guide_algorithm: str
    guide_shares: list[float]
    basis: Basis
    drift_since_scaling: float
    """The sum of the drifts that have led to a new histogram on these scales."""


@dataclass(frozen=True, eq=False)
class TableModel:
    metadata: ModelMetadata
    predictor: ClusterModel
    selected: ClusterModel
    """The clusters that decided k. They are the predictor's own, unless an algorithm was named."""
    bounds: ClusterBounds
    histogram: DriftHistogram
    reference: Reference | None = None
    """What the next night's gates compare with. Release 0.2.0 stored none."""

    def assign(self, rows: Any) -> pa.Table:
        """Label an Arrow table or a DataFrame that has the input's columns.

        Returns a `cluster` and an `outlier` score for each row, or else nulls and the `reason`.
        """
        rows = plain(pa.table(rows))
        return self.reading(number_formats_in(rows, self.metadata.plan))._assign(rows)

    def _assign(self, rows: pa.Table) -> pa.Table:
        prepared = apply_plan(self.metadata.plan, rows)
        clusters = np.full(len(prepared.accepted), NOWHERE)
        labels = self.predictor.predict(prepared.points[:, self.metadata.features])
        clusters[prepared.accepted] = np.array(self.metadata.ids)[labels]
        reasons = np.full(len(clusters), None)
        reasons[~prepared.accepted] = prepared.reasons
        scores = np.zeros(len(clusters), np.float32)
        scores[prepared.accepted] = self.outliers(
            rows.filter(prepared.accepted), prepared.points, labels
        )
        return pa.table(
            {
                "cluster": pa.array(clusters, pa.int32(), mask=~prepared.accepted),
                "reason": pa.array(reasons, pa.string()),
                "outlier": pa.array(scores, mask=~prepared.accepted),
            }
        )

    def outliers(self, rows: pa.Table, points: Floats, labels: Ints) -> Floats:
        """The `outlier` score of accepted rows, given their features and the predictor's labels."""
        own = points[:, self.metadata.features]
        from_cluster = in_radii(own, self.bounds.centres, self.bounds.radii, labels)
        distances = np.maximum(from_cluster, self.histogram.distances(points))
        return outlier_scores(self.metadata.plan, rows, distances)

    def reading(self, number_formats: dict[str, NumberFormat]) -> Self:
        """This model, for a file that writes its numbers in these ways."""
        plan = self.metadata.plan.reading(number_formats)
        return replace(self, metadata=self.metadata.model_copy(update={"plan": plan}))

    def place(self, rows: pa.Table, number_formats: dict[str, NumberFormat]) -> Ints:
        """The ID of the cluster within whose extent each row lies, or `NOWHERE`."""
        prepared = apply_plan(self.metadata.plan.reading(number_formats), rows)
        points = prepared.points[:, self.metadata.features]
        labels, places = self.predictor.predict(points), np.full(len(rows), NOWHERE)
        is_within = self.bounds.holds(points, labels)
        places[prepared.accepted] = np.where(
            is_within, np.array(self.metadata.ids)[labels], NOWHERE
        )
        return places

    def keeping(self, clusters: Ints) -> Self:
        """With only these of the predictor's labels, numbered in this order."""
        predictor, ids = (
            self.predictor.keeping(clusters),
            [self.metadata.ids[at] for at in clusters],
        )
        bounds = ClusterBounds(self.bounds.centres[clusters], self.bounds.radii[clusters])
        model = replace(self.with_ids(ids), predictor=predictor, bounds=bounds)
        if self.selected is not self.predictor:
            return model
        shares = [self.metadata.guide_shares[at] for at in clusters]
        return replace(
            model,
            selected=predictor,
            metadata=model.metadata.model_copy(update={"guide_shares": shares}),
        )

    def with_ids(self, ids: list[int]) -> Self:
        return replace(self, metadata=self.metadata.model_copy(update={"ids": ids}))

    def save(self, folder: Folder) -> None:
        parts = {key: part for name, key in _STORED_AS.items() if (part := getattr(self, name))}
        if self.selected is self.predictor:
            del parts["guide"]
        save_parts(folder, ARRAYS, parts)
        folder.write_text(METADATA, self.metadata.model_dump_json(indent=1))

    @classmethod
    def load(cls, folder: Folder) -> Self:
        metadata = ModelMetadata.model_validate_json(folder.read_text(METADATA))
        parts = load_parts(folder, ARRAYS)
        parts.setdefault("guide", parts["assigner"])
        return cls(
            metadata, **{name: parts[key] for name, key in _STORED_AS.items() if key in parts}
        )


def save_parts(folder: Folder, file_name: str, parts: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    for name, part in parts.items():
        arrays |= to_arrays(part, name, _KINDS)
    with folder.create(file_name) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_parts(folder: Folder, file_name: str) -> dict[str, Any]:
    with folder.open(file_name) as file, np.load(file, allow_pickle=False) as saved:
        return {name: from_arrays(saved, name, _KINDS) for name in saved if "." not in name}
