"""The comparison's first stage: generates, downloads or reads its data sets, and scales them."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from dendroflow.core.rows import Floats
from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import GENERATED, Input, write_inputs
from dendroflow.preparation import table_input
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.generator import BLOCK_ROWS, Blobs
from dendroflow.sources.numbers import to_numbers
from dendroflow.sources.tables import read_table
from dendroflow.sources.uci import KNOWN, KnownSet, downloaded, known_as
from dendroflow.spark.jvm.vectors import SPARSE_BELOW
from dendroflow.spark.session import get_spark
from dendroflow.spark.tasks import spread
from dendroflow.storage.arrays import parts_of, read_columns, read_part, write_columns, write_part
from dendroflow.storage.inputs import count_rejects, rejects_file
from dendroflow.storage.records import DataSet, Outcome
from dendroflow.storage.runs import RunFolder, safe_name

Landed = tuple[DataSet, Input]


def run(config: ComparisonConfig, folder: RunFolder) -> Outcome:
    spark = get_spark()
    folder.start_over()
    paths = [*map(Path, config.data), *(downloaded(KNOWN[name]) for name in config.download)]
    landed = [_land(spark, config, folder, *each) for each in _named(paths).items()]
    datasets, inputs = zip(*landed or [_generate(spark, config, folder)], strict=True)
    write_inputs(folder, list(inputs))
    return Outcome(datasets=list(datasets))


def _named(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        stem = re.sub(r"\.data|(\.\w+)?\.gz$|\.\w+$", "", path.name.lower()) or "data"
        name = safe_name(stem.replace(".", "_"))
        if named.setdefault(name, path) != path:
            raise InputError(f"{named[name]} and {path} would both be called {name}: rename one")
    return named


def _land(
    spark: SparkSession, config: ComparisonConfig, folder: RunFolder, name: str, path: Path
) -> Landed:
    folder.tell(f"reading {path.name}")
    known = known_as(path)
    table = read_table(path) if known else None
    # A table of another shape only shares the name.
    if known and table is not None and table.num_columns == KNOWN[known].cells:
        dataset, notes = _standardise(folder, name, path, table, KNOWN[known])
    else:
        known, (dataset, notes) = None, _prepare_own(spark, config, folder, name, path)
    if dataset.rows < 3:
        raise InputError(f"{path.name}: {dataset.rows} rows are too few to cluster")
    return _described(dataset, path.name, notes, known)


def _standardise(
    folder: RunFolder, name: str, path: Path, table: pa.Table, known: KnownSet
) -> tuple[DataSet, list[str]]:
    """z-scores, but for the centring, which moves no distance and would fill in the zeros."""
    used = [each for at, each in enumerate(table.column_names[:-1]) if at not in known.words]
    points, imputed = np.empty((len(table), len(used)), order="F"), 0
    for column, values in zip(used, points.T, strict=True):
        try:
            values[:] = to_numbers(table, column)
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None
        missing = ~np.isfinite(values)
        values[missing] = 0 if missing.all() else values[~missing].mean()
        values /= values.std(ddof=1) if np.ptp(values) else 1
        imputed += int(missing.sum())
    for part, start in enumerate(range(0, len(points), BLOCK_ROWS)):
        _write(folder, name, part, points[start : start + BLOCK_ROWS])
    notes = [f"its {len(used):,} numeric columns, each divided by its standard deviation"]
    notes += [f"{imputed:,} missing values replaced by their column's mean"] * bool(imputed)
    return _dataset(name, *points.shape), notes


def _prepare_own(
    spark: SparkSession, config: ComparisonConfig, folder: RunFolder, name: str, path: Path
) -> tuple[DataSet, list[str]]:
    given = TableInput.parse({"source": str(path), "preparation": {"ignore": config.ignore}})
    # Landing a table empties its folder, so each gets its own.
    own = RunFolder(folder.uri(f"inputs/{name}"))
    plan, intake = table_input.land(given, own)
    dataset = table_input.featurize(own, plan, name)
    folder.make("tables")
    folder.fs.mv(own.path(f"tables/{name}"), folder.path(f"tables/{name}"), recursive=True)
    own.remove("rows")
    _restore_zeros(spark, folder, dataset)
    notes = [f"prepared as a nightly table is, from {len(plan.used):,} of its columns"]
    if unused := [column for column in intake.columns if column not in plan.used]:
        notes.append(f"left out: {', '.join(unused[:20])}{', …' * (len(unused) > 20)}")
    if rejects := count_rejects(own, dataset):
        notes.append(f"{rejects:,} rows rejected, which {own.uri(rejects_file(name))} lists")
    return dataset, notes + [warning.rstrip(".") for warning in plan.warnings]


def _restore_zeros(spark: SparkSession, folder: RunFolder, dataset: DataSet) -> None:
    """Undo the centring of a table whose columns mostly hold one value, so that it is sparse."""
    parts = parts_of(folder, dataset)
    first = read_part(folder, dataset, parts[0])
    usual = np.quantile(first, 0.5, axis=0, method="lower")

    def shift(part: str) -> None:
        table = read_columns(folder, part)
        columns = {name: table[name] for name in table.column_names}
        for name, value in zip(dataset.columns, usual, strict=True):
            columns[name] = columns[name].to_numpy() - value
        write_columns(folder, part, columns)

    if (first != usual).mean() < SPARSE_BELOW:
        spread(spark, shift, parts)


def _generate(spark: SparkSession, config: ComparisonConfig, folder: RunFolder) -> Landed:
    clusters = config.generated_clusters
    size = -(-config.generated_rows // clusters)
    blobs = Blobs(clusters, config.generated_columns, config.seed or 0, size)
    spread(spark, partial(_write_block, folder, blobs), range(blobs.blocks))
    note = f"{clusters} normal clusters, scaled to unit variance, from seed {blobs.seed}"
    return _described(_dataset(GENERATED, blobs.rows, blobs.dimensions), GENERATED, [note])


def _write_block(folder: RunFolder, blobs: Blobs, number: int) -> None:
    deviations = np.sqrt(blobs.centres().var(axis=0) + blobs.sigma**2)
    _write(folder, GENERATED, number, blobs.block(number)[0] / deviations)


def _write(folder: RunFolder, table: str, part: int, points: Floats) -> None:
    columns = dict(zip(_column_names(points.shape[1]), points.T, strict=True))
    write_part(
        folder, table, part, columns | {"id": part * BLOCK_ROWS + np.arange(len(points)) + 1}
    )


def _dataset(name: str, rows: int, width: int) -> DataSet:
    return DataSet(name=name, table=name, columns=_column_names(width), rows=rows, dimensions=width)


def _described(dataset: DataSet, origin: str, notes: list[str], known: str | None = None) -> Landed:
    shape = {"rows": dataset.rows, "columns": len(dataset.columns)}
    return dataset, Input(dataset=dataset.name, origin=origin, known_as=known, notes=notes, **shape)


def _column_names(width: int) -> list[str]:
    return [f"x{column + 1}" for column in range(width)]
