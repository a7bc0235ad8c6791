"""Writes the files of a result that are made for readers."""

import csv
import io
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dendroflow.publishing.model.table_model import Labelled, TableModel
from dendroflow.publishing.results import LABELS, LABELS_CSV, PROBABILITIES
from dendroflow.reporting.export import escape_formula
from dendroflow.storage.arrays import parts_of, read_columns, write_tables
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import ID, ROW, part_sizes, read_profile, take_rows
from dendroflow.storage.records import DataSet

CSV_ROWS = 100_000


def write_labels(
    result: Folder,
    ids: pa.ChunkedArray,
    model: TableModel,
    labelled: Labelled,
    names: Mapping[int, str],
) -> None:
    columns = model.columns(labelled)
    write_tables(result, LABELS, [pa.table({"id": ids} | columns)], use_dictionary=True)
    if len(ids) <= CSV_ROWS:
        write_labels_csv(result, ids, columns["cluster"], names)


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


def write_probabilities(result: Folder, run: Folder, dataset: DataSet, model: TableModel) -> None:
    """For a mixture: each row's probability of being in each cluster, to six decimals."""
    if model.hierarchy.division.borders:
        return

    model, sizes = model.reading(read_profile(run).number_formats), part_sizes(run)

    def of_part(part: str) -> pa.Table:
        ids, places, *features = read_columns(run, part, [ID, ROW, *dataset.columns]).columns
        rows = take_rows(run, places.to_numpy(), model.metadata.plan.used, sizes)
        shares = sorted(model.probabilities(rows, np.column_stack(features)).items())
        columns = {f"cluster_{id_}": each.round(6).astype(np.float32) for id_, each in shares}
        return pa.table({"id": ids} | columns)

    write_tables(result, PROBABILITIES, map(of_part, parts_of(run, dataset)), use_dictionary=True)
