"""What a plan needs to know of the copied rows: a sample, and the shares of missing values."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.copying import CopySummary, over_source
from dendroflow.preparation.hashing import hash_rows
from dendroflow.preparation.plan import Plan
from dendroflow.preparation.sampling import Ranked, sampled_places, write_keys
from dendroflow.sources.blocks import is_filled
from dendroflow.sources.files import File
from dendroflow.sources.numbers import MISSING, find_missing
from dendroflow.storage.buckets import Buckets, temporary_buckets
from dendroflow.storage.parts import Part, Parts

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_LEAST_SAMPLE = 5000
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum):?")


def missing_shares(
    table: Parts, copied: CopySummary, columns: list[ColumnProfile], plan: Plan
) -> dict[str, float]:
    """The copy counted every usual word as missing. Columns of words are counted again.

    The share of sentinels is that in the plan's sample.
    """
    counts = dict(zip((each.name for each in columns), copied.missing, strict=True))
    words = {
        each.name: (each.missing_words, each.usual_missing)
        for each in columns
        if each.usual_missing != MISSING and counts[each.name]
    }
    if words:
        again = np.sum(list(table.map(partial(_count_missing, words))), axis=0)
        counts |= dict(zip(words, again, strict=True))
    for name, sentinels in plan.sentinels.items():
        counts[name] += sum(sentinels.values()) * table.rows
    return {name: min(count / table.rows, 1) for name, count in counts.items()}


def _count_missing(words: dict[str, tuple[list[str], Sequence[str]]], part: Part) -> list[int]:
    block = part.read(list(words))
    return [find_missing(block[name], *own).sum() for name, own in words.items()]


def fingerprint(table: Parts, files: Sequence[File]) -> str:
    """One file's SHA-256, or that of all the files' digests. Copied rows stand for a query's."""
    files = files or [File(part.folder.fs, part.folder.path(part.name)) for part in table.parts]
    digests = over_source(table.runner, File.sha256, files)
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def sample_rows(
    table: Parts, copied: CopySummary, outcomes: Sequence[str] = ()
) -> tuple[pa.Table, bool]:
    """The rows to fit on, and whether the table ends in a row of totals, which is left out.

    The `outcomes` come along, but have no say in which rows those are.
    """
    names = [name for name in copied.last_row.column_names if name not in outcomes]
    places = _places(
        table, names, max(min(SAMPLE_ROWS, _SAMPLE_CELLS // len(names)), _LEAST_SAMPLE)
    )
    sample = table.take(places)
    above = sample.slice(0, np.searchsorted(places, copied.rows - 1))
    ends_in_totals = _is_totals(copied.last_row, above)
    sample = above if ends_in_totals else sample
    filled = is_filled(sample.select(names))
    return sample.filter(filled) if filled.any() else sample, ends_in_totals


def _places(table: Parts, names: list[str], size: int) -> np.ndarray:
    if table.rows <= size:
        return np.arange(table.rows)
    with temporary_buckets(table) as buckets:
        list(table.map_batches(partial(_hash_rows, buckets, names)))
        return sampled_places(table, buckets, table.rows, size, seed=0)


def _hash_rows(buckets: Buckets, names: list[str], parts: Sequence[Part]) -> None:
    keyed = (Ranked(hash_rows([each.read(names)]), each.places) for each in parts)
    write_keys(buckets, parts[0].start, keyed)


def _is_totals(row: pa.Table, above: pa.Table) -> bool:
    """Whether it begins with a word such as Total, which no row above it has there."""
    cells = ((name, cell) for name, cell in row.to_pylist()[0].items() if cell is not None)
    name, cell = next(cells, ("", None))
    if not (len(above) and isinstance(cell, str) and _TOTALS.fullmatch(cell)):
        return False
    return above[name].index(cell).as_py() < 0
