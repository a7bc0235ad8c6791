"""One cluster's rows, with all the columns of the input."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.publishing.kept_rows import NOT_KEPT, has_rows, labelled_places
from dendroflow.publishing.results import Result
from dendroflow.reporting.export import escape_formula
from dendroflow.sources.numbers import as_text
from dendroflow.storage.arrays import read_columns
from dendroflow.storage.inputs import part_sizes

_SIGNED_NUMBER = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?")


def cluster_rows(result: Result, cluster: int) -> Iterator[pa.Table]:
    """In blocks, of which at least one comes. `cluster`, `certainty` and `outlier` follow."""
    manifest = result.manifest
    if cluster not in manifest.every_cluster:
        listed = ", ".join(map(str, manifest.every_cluster))
        raise InputError(f"{manifest.table} has no cluster {cluster}. Its clusters are {listed}")
    if not has_rows(result):
        raise InputError(NOT_KEPT)
    labels = result.labels()
    is_member = np.isin(labels[f"level_{len(manifest.levels)}"], manifest.under(cluster))
    shown = ["id"] * (not manifest.id_column) + ["cluster", "certainty", "outlier"]
    labels = labels.select(shown).filter(is_member)
    taken = {name.casefold() for name in manifest.columns}
    labels = labels.rename_columns([_unused(name, taken) for name in shown])
    return _blocks(result, labels, labelled_places(result)[is_member])


def write_csv(file: IO[bytes], blocks: Iterable[pa.Table]) -> None:
    """No cell is one that a spreadsheet would run."""

    def safe(cell: str | None) -> object:
        return cell if cell and _SIGNED_NUMBER.fullmatch(cell) else escape_formula(cell)

    for number, block in enumerate(blocks):
        writer = csv.writer(text := io.StringIO())
        writer.writerows([] if number else [map(safe, block.column_names)])
        columns = (map(safe, as_text(each).to_pylist()) for each in block.columns)
        writer.writerows(zip(*columns, strict=True))
        file.write(text.getvalue().encode())


def _blocks(result: Result, labels: pa.Table, places: np.ndarray) -> Iterator[pa.Table]:
    folder, start = result.rows_folder, 0
    for part, size in part_sizes(folder).items():
        first, last = np.searchsorted(places, [start, start + size])
        if first < last:
            rows = read_columns(folder, part).take(places[first:last] - start)
            columns = [*rows.columns, *labels[first:last].columns]
            yield pa.table(columns, names=[*rows.column_names, *labels.column_names])
        start += size


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"dendroflow_{name}", taken) if name in taken else name
