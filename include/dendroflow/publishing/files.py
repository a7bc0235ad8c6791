"""Writes the files of a result that are made for readers."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from dendroflow.core.models.rare_groups import usual_division
from dendroflow.core.runner import Threads
from dendroflow.preparation.features import Preparer
from dendroflow.publishing.labelled_rows import LabelledRows, PartLabels, ids_of
from dendroflow.publishing.model.table_model import TableModel
from dendroflow.publishing.results import LABELS, LABELS_CSV, PROBABILITIES
from dendroflow.reporting.export import escape_formula
from dendroflow.spark.stored_rows import runner_for
from dendroflow.storage.arrays import read_columns, write_tables
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, Parts, run_pass

CSV_ROWS = 100_000

Checksums = dict[str, str]
"""The SHA-256 of each part that a task wrote, by its name in the result."""


def write_labels(
    result: Folder, labelled: LabelledRows, model: TableModel, names: Mapping[int, str]
) -> Checksums:
    """And for a mixture, each row's probability of being in each cluster."""
    table, profile = labelled.table, read_profile(labelled.table.folder)
    checksums = _write(result, LABELS, table, partial(_labels, model, profile.id_column))
    if len(labelled) <= CSV_ROWS:
        files = list(checksums) or [LABELS]
        labels = pa.concat_tables(read_columns(result, each, ["id", "cluster"]) for each in files)
        write_labels_csv(result, labels["id"], labels["cluster"].to_numpy(), names)
    if not usual_division(model.hierarchy.division).borders:
        preparer, model = Preparer.of_run(table.folder), model.reading(profile.number_formats)
        checksums |= _write(result, PROBABILITIES, table, partial(_probabilities, preparer, model))
    return checksums


def write_labels_csv(
    result: Folder, ids: pa.ChunkedArray, clusters: np.ndarray, names: Mapping[int, str]
) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    text.write("id,cluster,name\n")
    writer.writerows(
        (escape_formula(id_), cluster, escape_formula(names.get(cluster, "")))
        for id_, cluster in zip(ids.to_pylist(), clusters.tolist(), strict=True)
    )
    # Without the mark, Excel reads other letters in the machine's own encoding.
    content = text.getvalue()
    result.write_text(LABELS_CSV, content if content.isascii() else f"\ufeff{content}")


def _labels(model: TableModel, id_column: str | None, part: Part) -> pa.Table:
    labels = PartLabels.read(part)
    return pa.table({"id": ids_of(part, labels, id_column)} | model.columns(labels.labelled))


def _probabilities(preparer: Preparer, model: TableModel, part: Part) -> pa.Table:
    own = preparer.prepare(part)
    shares = sorted(model.probabilities(own.accepted_rows, own.prepared.points).items())
    columns = {f"cluster_{id_}": each.round(6).astype(np.float32) for id_, each in shares}
    return pa.table({"id": own.ids.filter(own.prepared.accepted)} | columns)


def _write(
    result: Folder, name: str, table: Parts, of_part: Callable[[Part], pa.Table]
) -> Checksums:
    """One file, unless a cluster's tasks write it. Then it is a folder of their files."""
    if isinstance(runner_for(table.rows, table.folder, result), Threads):
        _write_file(result, name, run_pass(Threads(), of_part, table.parts))
        return {}
    checksums = dict(table.map_batches(partial(_write_result, result, name, of_part)))
    for unfinished in result.fs.glob(result.path(f"{name}/.*.tmp")):  # A killed task's.
        result.fs.rm_file(unfinished)
    return checksums


def _write_result(
    result: Folder, name: str, of_part: Callable[[Part], pa.Table], parts: Sequence[Part]
) -> tuple[str, str]:
    _write_file(result, file := f"{name}/{parts[0].file_name}", map(of_part, parts))
    return file, result.sha256(file)


def _write_file(result: Folder, name: str, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    write_tables(result, name, chain([first], filter(len, tables)), first.column_names[1:])
