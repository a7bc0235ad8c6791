"""Draws k clusters with the algorithm that a table's settings name, and proposes MLlib's fits."""

from typing import NamedTuple

import numpy as np
from pyspark.sql import SparkSession

from dendroflow.config.table import Night
from dendroflow.core.choice.algorithms import MODEL_ROWS
from dendroflow.core.choice.assigners import Assigner, Nearest
from dendroflow.core.trees import Checkpoints, cut
from dendroflow.core.trees.cuts import STRAY
from dendroflow.errors import InputError
from dendroflow.nightly.deciding import Decision
from dendroflow.stages.stored_trees import fit_stored_tree
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.findings import Tree
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder

MLLIB = "mllib_"
MLLIB_FROM_ROWS = 1_000_000
_CANDIDATE_ROWS = 200_000
_STRAYS = 0.01
"""A branch with a smaller share of the rows is no cluster, unless the choice of k found one."""


class Drawn(NamedTuple):
    assigner: Assigner
    algorithm: str
    note: str
    tree: Tree | None = None
    is_summarised: bool = False


def with_features(dataset: DataSet, features: list[int]) -> DataSet:
    columns = [dataset.columns[at] for at in features]
    return dataset.model_copy(update={"columns": columns, "dimensions": len(columns)})


def mllib_rivals(
    spark: SparkSession,
    night: Night,
    folder: RunFolder,
    dataset: DataSet,
    features: list[int],
    ks: list[int],
) -> dict[tuple[str, int], Assigner]:
    is_large = dataset.rows >= MLLIB_FROM_ROWS and night.algorithm == "auto"
    if not ks or not (is_large if night.mllib is None else night.mllib):
        return {}
    from dendroflow.mllib.candidates import propose

    dataset = with_features(dataset, features)
    return {
        (MLLIB + name, k): assigner
        for name in ("kmeans", "bisecting_kmeans", "gaussian_mixture")
        for k, assigner in propose(
            spark, folder, dataset, name, ks, night.seed, _CANDIDATE_ROWS
        ).items()
    }


def draw(
    spark: SparkSession, night: Night, folder: RunFolder, dataset: DataSet, decision: Decision
) -> Drawn:
    name, k, fitter = night.algorithm, decision.assigner.k, decision.found.fitter
    dataset = with_features(dataset, decision.features)
    if name == "ahc":
        return _ahc(spark, night, folder, dataset, decision)
    if name.startswith(MLLIB):
        from dendroflow.mllib.candidates import MIXTURE_ROWS, propose

        is_sampled = name.endswith("mixture") and dataset.rows > MIXTURE_ROWS
        assigner = propose(spark, folder, dataset, name.removeprefix(MLLIB), [k], night.seed).get(k)
    else:
        fit = fitter.best_mixture(k) if name == "mixture" else fitter.fit(name, k)
        assigner, is_sampled = fit.assign if fit else None, dataset.rows > MODEL_ROWS
    if assigner is None:
        raise InputError(f"algorithm: {name} could not make {k} clusters of this table")
    basis = " from a sample of the rows" if is_sampled else ""
    return Drawn(assigner, name, f"The settings ask for {name}, which drew the clusters{basis}.")


def _ahc(
    spark: SparkSession, night: Night, folder: RunFolder, dataset: DataSet, decision: Decision
) -> Drawn:
    checkpoints = Checkpoints(CheckpointFile(folder, "checkpoints/ahc"))
    smallest = np.bincount(decision.assigner(decision.found.rows)).min() / len(decision.found.rows)
    least = dataset.rows * min(_STRAYS, smallest / 2)
    try:
        tree, (points, weights), is_summarised, _ = fit_stored_tree(
            spark, folder, dataset, night.tree, checkpoints
        )
        labels = cut(tree.matrix, decision.assigner.k, min_size=least, weights=weights)
    except ValueError as error:
        raise InputError(f"algorithm ahc: {error}") from None
    # Strays are no reference rows, so they join the nearest cluster.
    assigner = Nearest(points[labels != STRAY], labels[labels != STRAY], night.tree.metric)
    labels[labels == STRAY] = assigner(points[labels == STRAY])
    extent = (
        f"{len(points):,} micro-clusters, so it is approximate" if is_summarised else "all rows"
    )
    note = f"The settings ask for AHC, which drew the clusters from a tree of {extent}."
    return Drawn(assigner, night.tree.linkage, note, Tree(tree.matrix, labels), is_summarised)
