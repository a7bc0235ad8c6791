"""Fits k clusters with the algorithm that a table's settings name, and proposes MLlib's fits."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.algorithms.fitter import MODEL_ROWS
from dendroflow.core.models import ClusterModel, Gaussians, Nearest
from dendroflow.core.trees import Checkpoints, cut
from dendroflow.core.trees.cuts import UNCLUSTERED
from dendroflow.errors import InputError
from dendroflow.pipelines.table.choice import ClusterDecision
from dendroflow.pipelines.table.settings import Night
from dendroflow.spark.mllib.algorithm import MIXTURE_ROWS
from dendroflow.spark.mllib.candidates import propose
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.findings import LabelledTree
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder

MLLIB_FROM_ROWS = 1_000_000
_CANDIDATE_ROWS = 200_000
_LEAST_SHARE = 0.01
"""A branch with a smaller share of the rows is no cluster, unless the choice of k found one."""


class NamedFit(NamedTuple):
    model: ClusterModel
    algorithm: str
    note: str
    tree: LabelledTree | None = None
    is_summarised: bool = False


def with_features(dataset: DataSet, features: list[int]) -> DataSet:
    columns = [dataset.columns[at] for at in features]
    return dataset.model_copy(update={"columns": columns, "dimensions": len(columns)})


def mllib_candidates(
    night: Night,
    folder: RunFolder,
    dataset: DataSet,
    features: list[int],
    ks: list[int],
) -> dict[tuple[str, int], ClusterModel]:
    is_large = dataset.rows >= MLLIB_FROM_ROWS and night.algorithm == "auto"
    if not ks or not (is_large if night.mllib is None else night.mllib):
        return {}
    dataset = with_features(dataset, features)
    return {
        (name, k): model
        for name, entry in ALGORITHMS.items()
        if entry.takes == "spark"
        for k, model in propose(folder, dataset, entry, ks, night.seed, _CANDIDATE_ROWS).items()
    }


def fit_named_algorithm(
    night: Night, folder: RunFolder, dataset: DataSet, chosen: ClusterDecision
) -> NamedFit:
    name, k, found = night.algorithm, chosen.model.k, chosen.evaluation
    entry, dataset = ALGORITHMS[name], with_features(dataset, chosen.features)
    if entry.takes == "tree":
        return _cut_tree(night, folder, dataset, chosen)
    if entry.takes == "spark":
        model = propose(folder, dataset, entry, [k], night.seed).get(k)
        is_sampled = isinstance(model, Gaussians) and dataset.rows > MIXTURE_ROWS
    else:
        fit = found.fitter.fit(name, k)
        model = found.model_of(fit) if fit else None
        is_sampled = dataset.rows > (MODEL_ROWS if fit and fit.model else night.sample)
    if model is None:
        raise InputError(f"algorithm: {name} could not make {k} clusters of this table")
    basis = " from a sample of the rows" if is_sampled else ""
    return NamedFit(model, name, f"The settings ask for {name}, which fitted the clusters{basis}.")


def _cut_tree(
    night: Night, folder: RunFolder, dataset: DataSet, chosen: ClusterDecision
) -> NamedFit:
    name, entry = night.algorithm, ALGORITHMS[night.algorithm]
    checkpoints = Checkpoints(CheckpointFile(folder, f"checkpoints/{name}"))
    sizes = np.bincount(chosen.model.predict(chosen.evaluation.rows))
    smallest = sizes.min() / sizes.sum()
    least = dataset.rows * min(_LEAST_SHARE, smallest / 2)
    try:
        tree, (points, weights), is_summarised, _ = entry.load()(
            folder, dataset, night.tree, checkpoints
        )
        labels = cut(tree.matrix, chosen.model.k, min_size=least, weights=weights)
    except ValueError as error:
        raise InputError(f"algorithm {name}: {error}") from None
    # Rows of too small a branch are no reference rows, so they join the nearest cluster.
    is_left_out = labels == UNCLUSTERED
    model = Nearest(points[~is_left_out], labels[~is_left_out], night.tree.metric)
    labels[is_left_out] = model.predict(points[is_left_out])
    extent = (
        f"{len(points):,} micro-clusters, so it is approximate" if is_summarised else "all rows"
    )
    note = f"The settings ask for {entry.title}, which cut the clusters from a tree of {extent}."
    return NamedFit(
        model, night.tree.linkage, note, LabelledTree(tree.matrix, labels), is_summarised
    )
