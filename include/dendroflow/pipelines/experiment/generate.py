"""The study's first stage: generate or read labelled tables, and project them into data sets."""

from functools import partial

import numpy as np

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.labelled import count_distinct_centres, read_labelled
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.sources.files import find_tables, locate
from dendroflow.sources.generator import Blobs
from dendroflow.spark.tasks import spread
from dendroflow.storage.arrays import column_names, reference_names, write_parts
from dendroflow.storage.records import DataSet, Outcome
from dendroflow.storage.runs import RunFolder, safe_name


def run(config: StudyConfig, folder: RunFolder) -> Outcome:
    folder.start_over()
    if config.data:
        return Outcome(datasets=_read_tables(config.data, config, folder))
    return Outcome(datasets=_generate_tables(config, folder))


def _generate_tables(config: StudyConfig, folder: RunFolder) -> list[DataSet]:
    if config.seed is None:
        raise InputError("seed: the generator needs one")
    tables = {
        f"k{true_k}": Blobs(
            clusters=true_k,
            dimensions=config.dimensions[-1],
            seed=config.seed,
            points_per_cluster=config.points_per_cluster,
            sigma=config.sigma,
            size_ratio=config.size_ratio,
            noise_columns=config.noise_columns,
        )
        for true_k in config.true_ks
    }
    blocks = [(name, each, block) for name, each in tables.items() for block in range(each.blocks)]
    spread(partial(_write_block, folder), blocks)
    datasets = []
    for name, blobs in tables.items():
        centres = blobs.centres()
        exact = np.zeros_like(centres)
        datasets += _project(name, blobs.rows, centres, exact, config, blobs.noise_columns)
    return datasets


def _write_block(folder: RunFolder, job: tuple[str, Blobs, int]) -> None:
    table, blobs, block = job
    names = column_names(blobs.dimensions, blobs.noise_columns)
    points, labels = blobs.block(block)
    write_parts(folder, table, _columns(names, points, labels[None]), block)


def _columns(names: list[str], points: np.ndarray, references: np.ndarray) -> dict[str, np.ndarray]:
    names = names + reference_names(len(references))
    return dict(zip(names, [*points.T, *references], strict=True))


def _read_tables(source: str, config: StudyConfig, folder: RunFolder) -> list[DataSet]:
    datasets = []
    for stem, path in find_tables(source).items():
        name, table = safe_name(stem), read_labelled(path, config.noise_label)
        rows, width = table.points.shape
        if not config.ks(rows):
            raise InputError(f"{locate(path).name}: {rows} rows are too few for k = {config.k_min}")
        write_parts(folder, name, _columns(column_names(width), table.points, table.references))
        others = {"other_ks": table.true_ks[1:]}
        projected = _project(name, rows, *table.centres(), config)
        datasets += [dataset.model_copy(update=others) for dataset in projected]
    return datasets


def _project(
    table: str,
    rows: int,
    centres: np.ndarray,
    errors: np.ndarray,
    config: StudyConfig,
    noise_columns: int = 0,
) -> list[DataSet]:
    """A data set of the first d columns for each d. A narrower table is used whole, once."""
    true_k, width = centres.shape
    return [
        DataSet(
            name=f"{table}-d{d:02d}" if config.project else table,
            table=table,
            columns=column_names(d, noise_columns),
            rows=rows,
            dimensions=d,
            true_k=true_k,
            # In a whole table, classes that share a centre are nested shapes, not one cluster.
            distinct_centres=(
                count_distinct_centres(centres[:, :d], errors[:, :d])
                if config.project or not config.data
                else true_k
            ),
        )
        for d in sorted({min(d, width) for d in config.dimensions} if config.project else {width})
    ]
