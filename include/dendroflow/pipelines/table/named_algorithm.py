"""Fits k clusters with the algorithm that a table's settings name, and proposes MLlib's fits."""

from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.algorithms.fitter import model_row_limit
from dendroflow.core.choice.levels import Level
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.models import ClusterModel, Gaussians, Nearest
from dendroflow.core.models.division import Division
from dendroflow.core.models.hierarchy import Hierarchy
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import Checkpoints, cut
from dendroflow.core.trees.cuts import UNCLUSTERED
from dendroflow.errors import InputError
from dendroflow.pipelines.table.choice import ClusterDecision
from dendroflow.pipelines.table.levels import from_levels
from dendroflow.pipelines.table.settings import Night
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder

MLLIB_FROM_ROWS = 1_000_000
CANDIDATE_ROWS = 200_000
_LEAST_SHARE = 0.01
"""A branch with a smaller share of the rows is no cluster, unless the choice of k found one."""


class NamedFit(NamedTuple):
    hierarchy: Hierarchy
    algorithm: str
    note: str
    micro_clusters: int | None = None


def with_features(dataset: DataSet, features: list[int]) -> DataSet:
    columns = [dataset.columns[at] for at in features]
    return dataset.model_copy(update={"columns": columns, "dimensions": len(columns)})


def asks_mllib(night: Night, rows: int) -> bool:
    """Whether MLlib's fits are candidates. By default they are for a large table, given PySpark."""
    if night.mllib is not None:
        return night.mllib
    return rows >= MLLIB_FROM_ROWS and night.algorithm == "auto" and bool(find_spec("pyspark"))


def mllib_candidates(
    night: Night,
    folder: RunFolder,
    dataset: DataSet,
    features: list[int],
    ks: list[int],
) -> dict[tuple[str, int], ClusterModel]:
    from dendroflow.spark.mllib.candidates import propose  # Most tables never need PySpark.

    dataset = with_features(dataset, features)
    return {
        (name, k): model
        for name, entry in ALGORITHMS.items()
        if entry.takes == "spark"
        for k, model in propose(folder, dataset, entry, ks, night.seed, CANDIDATE_ROWS).items()
    }


def fit_named_algorithm(
    night: Night, folder: RunFolder, dataset: DataSet, chosen: ClusterDecision, ks: list[int]
) -> NamedFit:
    """A tree is also cut at the other `ks`. Any other algorithm gives one level."""
    name, k, found = night.algorithm, chosen.model.k, chosen.evaluation
    entry, dataset = ALGORITHMS[name], with_features(dataset, chosen.features)
    if entry.takes == "tree":
        return _cut_tree(night, folder, dataset, chosen, ks)
    if entry.takes == "spark":
        from dendroflow.spark.mllib.algorithm import MIXTURE_ROWS
        from dendroflow.spark.mllib.candidates import propose

        model = propose(folder, dataset, entry, [k], night.seed).get(k)
        is_sampled = isinstance(model, Gaussians) and dataset.rows > MIXTURE_ROWS
    else:
        fit = found.fitter.fit(name, k)
        model = found.model_of(fit) if fit else None
        is_sampled = dataset.rows > (
            model_row_limit(dataset.dimensions) if fit and fit.model else night.sample
        )
    if model is None:
        raise InputError(f"algorithm: {name} could not make {k} clusters of this table")
    basis = " from a sample of the rows" if is_sampled else ""
    model = model.keeping(np.unique(model.predict(found.rows)))
    level = _level(model.predict(found.rows), _confidence(model, chosen))
    hierarchy = from_levels(model, found.rows, [level], 0)
    return NamedFit(
        hierarchy, name, f"The settings ask for {name}, which fitted the clusters{basis}."
    )


def _cut_tree(
    night: Night, folder: RunFolder, dataset: DataSet, chosen: ClusterDecision, ks: list[int]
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
    cuts = {chosen.model.k: labels}
    for k in set(ks) - set(cuts):
        with suppress(ValueError):  # The tree has no such cut.
            cuts[k] = cut(tree.matrix, k, min_size=least, weights=weights)
    hierarchy = _of_cuts(points, cuts, chosen, night.tree.metric)
    extent = (
        f"{len(points):,} micro-clusters, so it is approximate" if is_summarised else "all rows"
    )
    note = f"The settings ask for {entry.title}, which cut the clusters from a tree of {extent}."
    return NamedFit(hierarchy, night.tree.linkage, note, len(points) if is_summarised else None)


def _of_cuts(
    points: Floats, cuts: dict[int, Ints], chosen: ClusterDecision, metric: str
) -> Hierarchy:
    def nearest(labels: Ints, rows: Floats) -> Division:
        return Division.of(Nearest(rows, labels, metric), rows, labels)

    # Rows of too small a branch are no reference rows, so they join the nearest cluster.
    is_kept = cuts[chosen.model.k] != UNCLUSTERED
    rows, labels = points[is_kept], cuts[chosen.model.k][is_kept]
    model = Nearest(rows, labels, metric)
    levels = [_level(labels, _confidence(model, chosen))]
    for k in sorted(each for each in cuts if each > model.k):
        if (finer := _within(levels[-1].labels, cuts[k][is_kept], rows, metric)) is not None:
            levels.append(_level(finer))
    coarser = [cuts[k][is_kept] for k in sorted(cuts) if k < model.k]
    levels[:0] = [_level(np.unique(each, return_inverse=True)[1]) for each in coarser]
    return from_levels(model, rows, levels, len(coarser), nearest)


def _within(parents: Ints, labels: Ints, rows: Floats, metric: str) -> Ints | None:
    """A finer cut, whose rows of too small a branch join the nearest cluster of their parent."""
    for parent in np.unique(parents[labels == UNCLUSTERED]):
        known = (parents == parent) & (labels != UNCLUSTERED)
        unknown = (parents == parent) & (labels == UNCLUSTERED)
        if not known.any():
            return None
        labels[unknown] = Nearest(rows[known], labels[known], metric).predict(rows[unknown])
    return labels


def _confidence(model: ClusterModel, chosen: ClusterDecision) -> float:
    """The named algorithm is one more method, which may disagree with the chosen clusters."""
    level, labels = chosen.levels[chosen.recommended], model.predict(chosen.evaluation.rows)
    return float(
        np.clip(rand_indexes(labels[None], level.labels[None]).item(), 0, level.confidence)
    )


def _level(labels: Ints, confidence: float = np.nan) -> Level:
    """No cluster of a named algorithm has a stability."""
    return Level(labels, confidence, np.full(labels.max() + 1, np.nan))
