"""Agglomerative clustering as a `pyspark.ml` Estimator and Model."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasPredictionCol, HasWeightCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import pandas_udf

from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import Checkpoints, cut
from dendroflow.spark.frames import as_matrix, features_of, source_of
from dendroflow.spark.summary import Rows
from dendroflow.spark.tree_settings import TreeConfig
from dendroflow.spark.trees import fit_tree
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder

MODEL_FORMAT = 1
# The Params that shape the tree, and their keys in TreeConfig.
_TREE_KEYS = {
    "linkage": "linkage",
    "metric": "metric",
    "budgetCoreMinutes": "budget_core_minutes",
    "budgetGigabytes": "budget_gigabytes",
    "microClusters": "micro_clusters",
    "distributed": "distributed",
}

log = logging.getLogger(__name__)


def _param(name: str, convert: Callable[[Any], Any], doc: str | None = None) -> Param[Any]:
    doc = doc or TreeConfig.model_fields[_TREE_KEYS[name]].description or ""
    return Param(Params._dummy(), name, doc, convert)


class _AgglomerativeParams(HasFeaturesCol, HasPredictionCol, HasWeightCol):
    k = _param("k", TypeConverters.toInt, "The number of clusters.")
    height = _param("height", TypeConverters.toFloat, "If set, cuts at this height instead of k.")
    minSize = _param("minSize", TypeConverters.toFloat, "Rows of lighter clusters are labelled -1.")
    checkpointDir = _param("checkpointDir", TypeConverters.toString, "Where a fit can resume from.")
    linkage = _param("linkage", TypeConverters.toString)
    metric = _param("metric", TypeConverters.toString)
    budgetCoreMinutes = _param("budgetCoreMinutes", TypeConverters.toFloat)
    budgetGigabytes = _param("budgetGigabytes", TypeConverters.toFloat)
    microClusters = _param("microClusters", TypeConverters.toInt)
    distributed = _param("distributed", TypeConverters.toBoolean)

    def __init__(self) -> None:
        super().__init__()
        defaults = TreeConfig.parse({}).model_dump(exclude_none=True)
        given = {name: defaults[key] for name, key in _TREE_KEYS.items() if key in defaults}
        self._setDefault(k=2, minSize=0.0, **given)

    def setParams(self, **params: Any) -> Any:
        """Sets Params by name, and returns this object."""
        return self._set(**params)

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None


class AgglomerativeClustering(
    Estimator["AgglomerativeClusteringModel"],
    _AgglomerativeParams,
    DefaultParamsReadable["AgglomerativeClustering"],
    DefaultParamsWritable,
):
    """Builds the tree of a DataFrame's rows. `explainParams()` lists the keyword arguments.

    Example:
        >>> frame = spark.createDataFrame([([0.0],), ([1.0],), ([5.0],)], ["features"])
        >>> model = AgglomerativeClustering(k=2).fit(frame)
        >>> [row.prediction for row in model.transform(frame).collect()]
        [0, 0, 1]
    """

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._set(**params)

    def _fit(self, dataset: DataFrame) -> "AgglomerativeClusteringModel":
        config = TreeConfig.parse({key: self._value(name) for name, key in _TREE_KEYS.items()})
        if self._value("k") < 1:
            raise ValueError(f"k must be at least 1, not {self._value('k')}")
        source = source_of(dataset, self.getFeaturesCol(), self._value("weightCol"), config.metric)
        folder = self._value("checkpointDir")
        checkpoints = Checkpoints(CheckpointFile(Folder(folder), "tree")) if folder else None
        fitted = fit_tree(source, config, checkpoints, log.info)
        model = AgglomerativeClusteringModel(
            fitted.tree.matrix, fitted.leaves, fitted.is_summarised
        )
        self._copyValues(model)._labels()  # An impossible cut fails here, not in a later job.
        return model


class AgglomerativeClusteringModel(
    Model, _AgglomerativeParams, MLReadable["AgglomerativeClusteringModel"], MLWritable
):
    """Gives each row the cluster of its nearest leaf. Another k or height needs no new fit.

    Attributes:
        tree: SciPy's linkage matrix over the leaves.
        leaves: The distinct rows that were fitted, or their micro-clusters, with their weights.
        isSummarised: Whether the leaves are micro-clusters.
    """

    def __init__(self, tree: Floats, leaves: Rows, isSummarised: bool) -> None:
        super().__init__()
        self.tree, self.leaves, self.isSummarised = tree, leaves, isSummarised

    @property
    def numLeaves(self) -> int:
        return len(self.leaves.points)

    @property
    def numClusters(self) -> int:
        """The clusters of the cut: fewer than k where there are fewer leaves."""
        return int(self._labels().max()) + 1

    def _labels(self) -> Ints:
        height = self._value("height")
        k = min(self._value("k"), self.numLeaves) if height is None else None
        sizes = {"min_size": self._value("minSize"), "weights": self.leaves.weights}
        return cut(self.tree, k, height=height, **sizes)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getPredictionCol() in dataset.columns:
            raise ValueError(f"the column {self.getPredictionCol()} exists already")
        model = Nearest(self.leaves.points, self._labels(), self._value("metric"))
        shared = dataset.sparkSession.sparkContext.broadcast(model)

        def predict(features: pd.Series) -> pd.Series:
            rows = as_matrix(pa.array(features, pa.list_(pa.float64())))
            return pd.Series(shared.value.predict(rows), dtype="int32")

        features = features_of(dataset, self.getFeaturesCol())
        # arrow_udf would need PySpark 4.1.
        prediction = pandas_udf(predict, "int")(features)  # type: ignore[call-overload]
        return dataset.withColumn(self.getPredictionCol(), prediction)

    def write(self) -> MLWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> "_ModelReader":
        return _ModelReader()


class _ModelWriter(MLWriter):
    def __init__(self, model: AgglomerativeClusteringModel) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        model, spark = self._model, self.sparkSession
        _write_matrix(spark, np.column_stack(model.leaves), f"{path}/leaves")
        _write_matrix(spark, model.tree, f"{path}/tree")
        # Written last, so that a save which was cut short does not load.
        extra = {"format": MODEL_FORMAT, "isSummarised": model.isSummarised}
        DefaultParamsWriter.saveMetadata(model, path, spark, extra)


class _ModelReader(MLReader[AgglomerativeClusteringModel]):
    def load(self, path: str) -> AgglomerativeClusteringModel:
        spark = self.sparkSession
        metadata = DefaultParamsReader.loadMetadata(path, spark)
        if metadata.get("format") != MODEL_FORMAT:
            raise ValueError(f"{path} is not an agglomerative model of format {MODEL_FORMAT}")
        tree, leaves = _read_matrix(spark, f"{path}/tree"), _read_matrix(spark, f"{path}/leaves")
        rows = Rows(leaves[:, :-1].copy(), leaves[:, -1].copy())
        model = AgglomerativeClusteringModel(tree.reshape(-1, 4), rows, metadata["isSummarised"])
        DefaultParamsReader.getAndSetParams(model._resetUid(metadata["uid"]), metadata)
        return model


def _write_matrix(spark: SparkSession, matrix: Floats, path: str) -> None:
    values = pa.ListArray.from_arrays(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())
    table = pa.table({"row": np.arange(len(matrix)), "values": values})
    spark.createDataFrame(table).write.parquet(path)


def _read_matrix(spark: SparkSession, path: str) -> Floats:
    table = spark.read.parquet(path).toArrow().sort_by("row")
    return as_matrix(table["values"]) if len(table) else np.zeros((0, 0))
