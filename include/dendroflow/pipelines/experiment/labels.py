"""Writes each row's cluster at each k, a part at a time."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from dendroflow.core.models import ClusterModel, Gaussians
from dendroflow.pipelines.experiment.sweeps import LABELS
from dendroflow.spark.tasks import spread
from dendroflow.storage.arrays import BLOCK_ROWS, parts_of, read_columns, read_part, write_columns
from dendroflow.storage.records import DataSet
from dendroflow.storage.runs import RunFolder


def write_partition_labels(
    folder: RunFolder, dataset: DataSet, algorithm: str, partitions: Mapping[int, np.ndarray]
) -> None:
    for number, part in enumerate(parts_of(folder, dataset)):
        rows = slice(number * BLOCK_ROWS, (number + 1) * BLOCK_ROWS)
        columns = {f"k{k}": labels[rows] for k, labels in partitions.items()}
        _write(folder, dataset, algorithm, part, columns)


def write_model_labels(
    folder: RunFolder, dataset: DataSet, algorithm: str, models: Mapping[int, ClusterModel]
) -> None:
    def label(part: str) -> None:
        points, columns = read_part(folder, dataset, part), {}
        for k, model in models.items():
            columns[f"k{k}"] = model.predict(points).astype(np.int32)
            if isinstance(model, Gaussians):
                shares = model.probabilities(points).astype(np.float32).ravel()
                columns[f"k{k}_probabilities"] = pa.FixedSizeListArray.from_arrays(shares, model.k)
        _write(folder, dataset, algorithm, part, columns)

    if models:
        spread(label, parts_of(folder, dataset))


def _write(
    folder: RunFolder, dataset: DataSet, algorithm: str, part: str, columns: dict[str, Any]
) -> None:
    ids = {"id": read_columns(folder, part, ["id"])["id"]}
    name = f"{LABELS}/{dataset.name}/{algorithm}/{PurePosixPath(part).name}"
    write_columns(folder, name, ids | columns)
