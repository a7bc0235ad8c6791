"""Writes each row's cluster at each k, a part at a time."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from dendroflow.pipelines.experiment.sweeps import LABELS
from dendroflow.spark.mllib.models import Mixture, Model
from dendroflow.spark.tasks import spread
from dendroflow.storage.arrays import parts_of, read_columns, read_part, write_columns
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder


def write_labels(
    folder: RunFolder, dataset: DataSet, algorithm: str, part: str, columns: Mapping[str, Any]
) -> None:
    ids = {"id": read_columns(folder, part, ["id"])["id"]}
    name = f"{LABELS}/{dataset.name}/{algorithm}/{PurePosixPath(part).name}"
    write_columns(folder, name, ids | dict(columns))


def write_model_labels(
    spark: SparkSession,
    folder: RunFolder,
    dataset: DataSet,
    algorithm: str,
    models: Mapping[int, Model],
) -> None:
    def label(part: str) -> None:
        points, columns = read_part(folder, dataset, part), {}
        for k, model in models.items():
            columns[f"k{k}"] = model.assign(points).astype(np.int32)
            if isinstance(model, Mixture):
                shares = model.gaussians.probabilities(points).astype(np.float32).ravel()
                columns[f"k{k}_probabilities"] = pa.FixedSizeListArray.from_arrays(shares, model.k)
        write_labels(folder, dataset, algorithm, part, columns)

    if models:
        spread(spark, label, parts_of(folder, dataset))
