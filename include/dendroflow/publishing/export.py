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
from dendroflow.storage.inputs import stored_rows

_SIGNED_NUMBER = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?")


def cluster_rows(result: Result, cluster: int) -> Iterator[pa.Table]:
    """In blocks, of which at least one comes. `cluster`, `certainty` and `outlier` follow."""
    manifest = result.manifest
    if cluster not in manifest.every_cluster:
        listed = ", ".join(map(str, manifest.every_cluster))
        raise InputError(f"{manifest.table} has no cluster {cluster}. Its clusters are {listed}")
    if not has_rows(result):
        raise InputError(NOT_KEPT)
    shown = ["id"] * (not manifest.id_column) + ["cluster", "certainty", "outlier"]
    taken = {name.casefold() for name in manifest.columns}
    names, finest = [_unused(name, taken) for name in shown], f"level_{len(manifest.levels)}"
    batches, places = result.label_batches([*shown, finest]), labelled_places(result)

    # Of such a table, the columns that the settings left out were never read.
    has_unread = manifest.source_version or manifest.config["source"].get("table")

    def members() -> Iterator[pa.Table]:
        table, start = stored_rows(result.rows_folder), 0
        for labels in batches:
            is_member = np.isin(labels[finest], manifest.under(cluster))
            if is_member.any():
                rows = table.take(places[start : start + len(labels)][is_member])
                unread = [it.name for it in rows.schema if has_unread and it.type == pa.null()]
                rows = rows.drop_columns(unread)
                columns = [*rows.columns, *labels.select(shown).filter(is_member).columns]
                yield pa.table(columns, names=[*rows.column_names, *names])
            start += len(labels)

    return members()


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


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"dendroflow_{name}", taken) if name in taken else name
