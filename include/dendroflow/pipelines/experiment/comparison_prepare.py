"""The comparison's first stage: generates, downloads or reads its data sets, and scales them."""

import re
from functools import partial

import numpy as np
import pyarrow as pa

from dendroflow.core.rows import Floats
from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import GENERATED, Input, write_inputs
from dendroflow.preparation import table_input
from dendroflow.preparation.scaling import shift_part, unit_variance, unit_variance_block
from dendroflow.preparation.settings import TableInput
from dendroflow.sources.files import locate
from dendroflow.sources.generator import Blobs
from dendroflow.sources.tables import read_table
from dendroflow.sources.uci import KNOWN, KnownSet, downloaded, known_as
from dendroflow.spark.jvm.vectors import SPARSE_BELOW
from dendroflow.spark.tasks import spread
from dendroflow.storage.arrays import BLOCK_ROWS, column_names, parts_of, read_part, write_parts
from dendroflow.storage.inputs import count_rejects, rejects_file
from dendroflow.storage.records import DataSet, Outcome
from dendroflow.storage.runs import RunFolder, safe_name

_Prepared = tuple[DataSet, Input]


def run(config: ComparisonConfig, folder: RunFolder) -> Outcome:
    folder.start_over()
    paths = [*config.data, *(str(downloaded(KNOWN[name])) for name in config.download)]
    read = [_read(config, folder, *each) for each in _named(paths).items()]
    datasets, inputs = zip(*read or [_generate(config, folder)], strict=True)
    write_inputs(folder, list(inputs))
    return Outcome(datasets=list(datasets))


def _named(paths: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for path in paths:
        stem = re.sub(r"\.data|(\.\w+)?\.gz$|\.\w+$", "", locate(path).name.lower()) or "data"
        name = safe_name(stem.replace(".", "_"))
        if named.setdefault(name, path) != path:
            raise InputError(f"{named[name]} and {path} would both be called {name}: rename one")
    return named


def _read(config: ComparisonConfig, folder: RunFolder, name: str, path: str) -> _Prepared:
    file_name = locate(path).name
    folder.tell(f"reading {file_name}")
    known = known_as(file_name)
    table = read_table(path) if known else None
    # A table of another shape only shares the name.
    if known and table is not None and table.num_columns == KNOWN[known].cells:
        dataset, notes = _prepare_known(folder, name, file_name, table, KNOWN[known])
    else:
        known, (dataset, notes) = None, _prepare_own(config, folder, name, path)
    if dataset.rows < 3:
        raise InputError(f"{file_name}: {dataset.rows} rows are too few to cluster")
    return _described(dataset, file_name, notes, known)


def _prepare_known(
    folder: RunFolder, name: str, file_name: str, table: pa.Table, known: KnownSet
) -> tuple[DataSet, list[str]]:
    used = [each for at, each in enumerate(table.column_names[:-1]) if at not in known.words]
    try:
        points, imputed = unit_variance(table, used)
    except InputError as error:
        raise InputError(f"{file_name}: {error}") from None
    _write(folder, name, points)
    notes = [f"its {len(used):,} numeric columns, each divided by its standard deviation"]
    notes += [f"{imputed:,} missing values replaced by their column's mean"] * bool(imputed)
    return _dataset(name, *points.shape), notes


def _prepare_own(
    config: ComparisonConfig, folder: RunFolder, name: str, path: str
) -> tuple[DataSet, list[str]]:
    given = TableInput.parse({"source": path, "preparation": {"ignore": config.ignore}})
    # Ingesting a table empties its folder, so each gets its own.
    own = RunFolder(folder.uri(f"inputs/{name}"))
    plan, profile = table_input.ingest(given, own)
    dataset = table_input.featurize(own, plan, name)
    folder.make("tables")
    folder.fs.mv(own.path(f"tables/{name}"), folder.path(f"tables/{name}"), recursive=True)
    own.remove("rows")
    _restore_zeros(folder, dataset)
    notes = [f"prepared as a nightly table is, from {len(plan.used):,} of its columns"]
    if unused := [column for column in profile.columns if column not in plan.used]:
        notes.append(f"left out: {', '.join(unused[:20])}{', …' * (len(unused) > 20)}")
    if rejects := count_rejects(own, dataset):
        notes.append(f"{rejects:,} rows rejected, which {own.uri(rejects_file(name))} lists")
    return dataset, notes + [warning.rstrip(".") for warning in plan.warnings]


def _restore_zeros(folder: RunFolder, dataset: DataSet) -> None:
    """Undo the centring of a table whose columns mostly hold one value, so that it is sparse."""
    parts = parts_of(folder, dataset)
    first = read_part(folder, dataset, parts[0])
    usual = np.quantile(first, 0.5, axis=0, method="lower")
    if (first != usual).mean() < SPARSE_BELOW:
        origins = dict(zip(dataset.columns, usual, strict=True))
        spread(partial(shift_part, folder, origins), parts)


def _generate(config: ComparisonConfig, folder: RunFolder) -> _Prepared:
    clusters = config.generated_clusters
    size = -(-config.generated_rows // clusters)
    blobs = Blobs(clusters, config.generated_columns, config.seed or 0, size)
    spread(partial(_write_block, folder, blobs), range(blobs.blocks))
    note = f"{clusters} normal clusters, scaled to unit variance, from seed {blobs.seed}"
    return _described(_dataset(GENERATED, blobs.rows, blobs.dimensions), GENERATED, [note])


def _write_block(folder: RunFolder, blobs: Blobs, number: int) -> None:
    _write(folder, GENERATED, unit_variance_block(blobs, number), number)


def _write(folder: RunFolder, table: str, points: Floats, first_part: int = 0) -> None:
    columns = dict(zip(column_names(points.shape[1]), points.T, strict=True))
    ids = first_part * BLOCK_ROWS + np.arange(len(points)) + 1
    write_parts(folder, table, columns | {"id": ids}, first_part)


def _dataset(name: str, rows: int, width: int) -> DataSet:
    return DataSet(name=name, table=name, columns=column_names(width), rows=rows, dimensions=width)


def _described(
    dataset: DataSet, origin: str, notes: list[str], known: str | None = None
) -> _Prepared:
    shape = {"rows": dataset.rows, "columns": len(dataset.columns)}
    return dataset, Input(dataset=dataset.name, origin=origin, known_as=known, notes=notes, **shape)
