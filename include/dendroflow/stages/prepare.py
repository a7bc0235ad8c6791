"""A table's first stage: land its rows, fit a plan on a sample of them, and write the features.

Rows stream through this process a block at a time. Only a catalog table needs Spark.
"""

import hashlib
import logging
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from dendroflow.config.preparation import TableInput
from dendroflow.config.source import Source
from dendroflow.data.blocks import block_rows, regrouped
from dendroflow.data.files import File, find_files
from dendroflow.data.generator import BLOCK_ROWS
from dendroflow.data.numbers import PLAIN, find_missing
from dendroflow.data.tables import read_blocks
from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.fit import fit_plan, true_name
from dendroflow.preparation.hashing import even_sample, hash_rows
from dendroflow.preparation.ids import count_ids, find_ids
from dendroflow.preparation.plan import LeftOut, Plan
from dendroflow.preparation.survey import survey
from dendroflow.storage import intake as stored
from dendroflow.storage.intake import ID, ROW, TABLE, Intake
from dendroflow.storage.records import DataSet, Outcome
from dendroflow.storage.runs import RunFolder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 5_000_000
_LEAST_SAMPLE = 5000
_THREADS = min(os.cpu_count() or 1, 4)
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum):?")

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")


def run(
    spark: "SparkSession | None",
    config: TableInput,
    folder: RunFolder,
    plan: Plan | None = None,
    earlier: Plan | None = None,
) -> Outcome:
    """A given `plan` is applied as it is. The decisions of an `earlier` one are kept in a refit."""
    fitted, _ = land(spark, config, folder, plan or earlier)
    return Outcome(datasets=[featurize(folder, plan or fitted)])


def land(
    spark: "SparkSession | None", config: TableInput, folder: RunFolder, earlier: Plan | None = None
) -> tuple[Plan, Intake]:
    """Copy the source's rows into the folder, describe them, and fit a plan."""
    folder.start_over()
    source, settings = config.source, config.preparation
    title = source.path or source.table or source.query or ""
    files = find_files(source.path) if source.path else []
    with ThreadPoolExecutor(1) as background:
        digests = background.map(File.sha256, files)
        blocks = _blocks(spark, source, files, folder)
        rows, missing, last = _write_rows(folder, blocks, settings.missing_words)
        fingerprint = _fingerprint(list(digests), folder)
    if not rows:
        raise InputError(f"The input is empty: {title} has no rows")

    names = last.column_names
    sample, ends_in_totals = _sample(folder, rows, last)
    columns = survey(sample, settings, earlier)
    if config.id:
        ids = count_ids(folder, true_name(config.id, names, "id"))
    elif earlier and earlier.id_column in names:
        ids = count_ids(folder, str(earlier.id_column))
    else:
        features = {*settings.use, *settings.numbers, *settings.categories}
        features |= {*(earlier.used if earlier else [])}
        ids = find_ids(folder, [each for each in columns if each.name not in features], rows)
    plan = fit_plan(sample, settings, ids.column, earlier, columns)
    intake = Intake(
        source=title,
        files=[file.path for file in files],
        fingerprint=fingerprint,
        rows=rows,
        columns={each.name: each.kind for each in columns},
        missing=dict(zip(names, (missing / rows).tolist(), strict=True)),
        id_column=ids.column,
        duplicate_ids=ids.duplicates,
        duplicate_examples=list(ids.examples),
        spellings={each.name: each.spelling for each in columns if each.spelling != PLAIN},
        ends_in_totals=ends_in_totals,
    )
    stored.write_intake(folder, intake)
    return plan, intake


def featurize(folder: RunFolder, plan: Plan, name: str = TABLE) -> DataSet:
    """Apply a plan to the landed rows. Each goes to the data set or to its rejects."""
    intake = stored.read_intake(folder)
    if not plan.used:
        reasons = Counter(each.reason for each in plan.columns if isinstance(each, LeftOut))
        listed = ", ".join(f"{reason}: {count}" for reason, count in reasons.items())
        raise InputError(
            f"No column is left to cluster ({listed}). Name some in preparation.use. "
            + " ".join(plan.warnings)
        )
    plan = plan.reading(intake.spellings).model_copy(update={"id_column": intake.id_column})
    names = [f"x{place + 1}" for place in range(len(plan.feature_names))]
    folder.remove(f"tables/{name}")
    rejects: list[pa.Table] = []

    def accepted() -> Iterator[pa.Table]:
        blocks = _numbered(stored.read_rows(folder, _needed(plan, intake)))
        for kept, turned_away in _ahead(lambda at: _split(plan, intake, names, *at), blocks):
            rejects.append(turned_away)
            yield kept

    def write(part: tuple[int, pa.Table]) -> int:
        stored.write_table(folder, f"tables/{name}/part-{part[0]:08d}.parquet", part[1])
        return len(part[1])

    rows = sum(_ahead(write, enumerate(regrouped(accepted(), BLOCK_ROWS))))
    rejected = pa.concat_tables(rejects)
    stored.write_table(folder, stored.rejects_file(name), rejected)
    if not rows:
        raise InputError(f"Every row was rejected. The first because {rejected['reason'][0]}")
    folder.write_text(stored.plan_file(name), plan.model_dump_json(indent=1))
    for warning in plan.warnings:
        log.warning(warning)
    return DataSet(name=name, table=name, columns=names, rows=rows, dimensions=len(names))


def _blocks(
    spark: "SparkSession | None", source: Source, files: list[File], folder: RunFolder
) -> Iterator[pa.Table]:
    # Imported late, since a file needs neither.
    if source.query:
        from dendroflow.data.postgres import query_blocks

        return query_blocks(source.query)
    if source.table:
        from dendroflow.spark.catalog import catalog_blocks

        assert spark is not None
        return catalog_blocks(spark, source.table, folder)
    return read_blocks(files, source)


def _write_rows(
    folder: RunFolder, blocks: Iterator[pa.Table], missing_words: list[str]
) -> tuple[int, np.ndarray, pa.Table]:
    """The number of rows, each column's missing values, and the last row."""

    def write(part: tuple[int, pa.Table]) -> tuple[pa.Table, np.ndarray]:
        number, block = part
        stored.write_rows(folder, number, block)
        return block, np.array([find_missing(each, missing_words).sum() for each in block.columns])

    rows, missing, block = 0, np.zeros(1), next(blocks, pa.table({}))
    parts = regrouped(chain([block], blocks), block_rows(block.num_columns))
    for block, its_missing in _ahead(write, enumerate(parts)):
        rows, missing = rows + len(block), missing + its_missing
    return rows, missing, block.slice(max(len(block) - 1, 0))


def _fingerprint(digests: list[str], folder: RunFolder) -> str:
    """One file's SHA-256, or that of all the files' digests. Landed rows stand for a query's."""
    parts = (File(folder.fs, folder.path(part)) for part in stored.row_parts(folder))
    digests = digests or [part.sha256() for part in parts]
    return (
        digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    )


def _sample(folder: RunFolder, rows: int, last: pa.Table) -> tuple[pa.Table, bool]:
    """The rows to fit on, and whether the table ends in a row of totals, which is left out."""
    size = max(min(SAMPLE_ROWS, SAMPLE_CELLS // last.num_columns), _LEAST_SAMPLE)
    places = (
        np.arange(rows) if rows <= size else even_sample(hash_rows(stored.read_rows(folder)), size)
    )
    sample = stored.take_rows(folder, places)
    above = sample.slice(0, np.searchsorted(places, rows - 1))
    name, cell = next(((k, v) for k, v in last.to_pylist()[0].items() if v is not None), ("", ""))
    is_totals = bool(
        len(above)
        and isinstance(cell, str)
        and _TOTALS.fullmatch(cell)
        and above[name].index(cell).as_py() < 0
    )
    return (above if is_totals else sample), is_totals


def _needed(plan: Plan, intake: Intake) -> list[str]:
    wanted = {*plan.used, intake.id_column}
    return [name for name in intake.columns if name in wanted]


def _numbered(blocks: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    for block in blocks:
        yield start, block
        start += len(block)


def _split(
    plan: Plan, intake: Intake, names: list[str], start: int, block: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """A block's features, and its rejects."""
    places = np.arange(start, start + len(block))
    ids = block[intake.id_column] if intake.id_column else pa.chunked_array([places + 1])
    is_last = intake.ends_in_totals and start + len(block) == intake.rows
    points, accepted, reasons = apply_plan(plan, block.slice(0, len(block) - is_last))
    if is_last:
        accepted, reasons = np.append(accepted, False), [*reasons, "it is a row of totals"]
    kept = dict(zip(names, points.T, strict=True)) | {
        ID: ids.filter(accepted),
        ROW: places[accepted],
    }
    rejects = {ID: ids.filter(~accepted), ROW: places[~accepted] + 1}
    return pa.table(kept), pa.table(rejects | {"reason": pa.array(reasons, pa.string())})


def _ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads, which holds only a few items at a time."""
    with ThreadPoolExecutor(_THREADS) as threads:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(threads.submit(work, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
