"""Copies a source's rows into a run's folder, and samples them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.core.thread_map import thread_map
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.hashing import even_sample, hash_rows
from dendroflow.preparation.plan import Plan
from dendroflow.sources.blocks import (
    block_rows,
    is_filled,
    merged_order,
    ordered_columns,
    regrouped,
    typed_columns,
)
from dendroflow.sources.files import File
from dendroflow.sources.numbers import MISSING, find_missing
from dendroflow.storage import inputs as stored
from dendroflow.storage.folder import Folder

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_LEAST_SAMPLE = 5000
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum):?")


class CopySummary(NamedTuple):
    rows: int
    missing: np.ndarray
    """Each column's count of missing values."""
    has_gaps: bool
    last_row: pa.Table
    typed_numbers: frozenset[str]
    orders: dict[str, list[str]]


def copy_rows(folder: Folder, blocks: Iterator[pa.Table], missing_words: list[str]) -> CopySummary:
    def write(part: tuple[int, pa.Table]) -> tuple[pa.Table, np.ndarray]:
        number, block = part
        stored.write_rows(folder, number, block)
        return block, np.array([find_missing(each, missing_words).sum() for each in block.columns])

    typed: set[str] = set()
    orders: dict[str, list[list[str]]] = {}

    def noted(block: pa.Table) -> pa.Table:
        typed.update(typed_columns(block))
        for name, order in ordered_columns(block).items():
            if order not in orders.setdefault(name, []):
                orders[name].append(order)
        return block

    blocks = map(noted, blocks)
    rows, missing, has_gaps, block = 0, np.zeros(1), False, next(blocks, pa.table({}))
    parts = regrouped(chain([block], blocks), block_rows(block.num_columns))
    for block, its_missing in thread_map(write, enumerate(parts)):
        rows, missing = rows + len(block), missing + its_missing
        has_gaps = has_gaps or not is_filled(block).all()
    last_row = block.slice(max(len(block) - 1, 0))
    merged = {name: merged_order(each) for name, each in orders.items()}
    return CopySummary(rows, missing, has_gaps, last_row, frozenset(typed), merged)


def missing_shares(
    folder: Folder, copied: CopySummary, columns: list[ColumnProfile], plan: Plan
) -> dict[str, float]:
    """The copy counted every usual word as missing. Columns of words are counted again.

    The share of sentinels is that in the plan's sample.
    """
    counts = dict(zip((each.name for each in columns), copied.missing, strict=True))
    words = [each for each in columns if each.usual_missing != MISSING and counts[each.name]]
    counts |= {each.name: 0 for each in words}
    for block in stored.read_rows(folder, [each.name for each in words]) if words else ():
        for each in words:
            is_missing = find_missing(block[each.name], each.missing_words, each.usual_missing)
            counts[each.name] += is_missing.sum()
    for name, sentinels in plan.sentinels.items():
        counts[name] += sum(sentinels.values()) * copied.rows
    return {name: min(count / copied.rows, 1) for name, count in counts.items()}


def fingerprint(digests: list[str], folder: Folder) -> str:
    """One file's SHA-256, or that of all the files' digests. Copied rows stand for a query's."""
    parts = (File(folder.fs, folder.path(part)) for part in stored.row_parts(folder))
    digests = digests or [part.sha256() for part in parts]
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def sample_rows(
    folder: Folder, copied: CopySummary, hashes: np.ndarray, outcomes: Sequence[str] = ()
) -> tuple[pa.Table, bool]:
    """The rows to fit on, and whether the table ends in a row of totals, which is left out.

    The `outcomes` come along, but have no say in which rows those are.
    """
    names = [name for name in copied.last_row.column_names if name not in outcomes]
    size = max(min(SAMPLE_ROWS, _SAMPLE_CELLS // len(names)), _LEAST_SAMPLE)
    places = np.arange(copied.rows)
    if copied.rows > size:
        hashes = hash_rows(stored.read_rows(folder, names)) if outcomes else hashes
        places = even_sample(hashes, size)
    sample = stored.take_rows(folder, places)
    above = sample.slice(0, np.searchsorted(places, copied.rows - 1))
    ends_in_totals = _is_totals(copied.last_row, above)
    sample = above if ends_in_totals else sample
    filled = is_filled(sample.select(names))
    return sample.filter(filled) if filled.any() else sample, ends_in_totals


def _is_totals(row: pa.Table, above: pa.Table) -> bool:
    """Whether it begins with a word such as Total, which no row above it has there."""
    cells = ((name, cell) for name, cell in row.to_pylist()[0].items() if cell is not None)
    name, cell = next(cells, ("", None))
    if not (len(above) and isinstance(cell, str) and _TOTALS.fullmatch(cell)):
        return False
    return above[name].index(cell).as_py() < 0
