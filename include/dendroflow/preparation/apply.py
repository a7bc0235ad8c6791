"""Applies a plan to a batch of rows, in this process or in a Spark task."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.preparation.plan import MISSING_LEVEL, Category, Feature, Number, Plan
from dendroflow.sources.blocks import block_rows, plain
from dendroflow.sources.numbers import MISSING, as_text, parse_numbers, to_words

_QUOTED_LETTERS = 40


class Prepared(NamedTuple):
    points: np.ndarray
    """The features of the accepted rows."""
    accepted: np.ndarray
    reasons: list[str]
    """One for each row that is not accepted."""


def apply_plan(plan: Plan, batch: pa.Table | pa.RecordBatch) -> Prepared:
    """A row's features depend on that row alone."""
    rows = plain(pa.table(batch))
    if absent := sorted({*plan.used} - {*rows.column_names}):
        raise InputError(f"The input has no column {absent[0]!r}, which the model uses")
    features = np.empty((sum(column.width for column in plan.features), len(rows)))
    # In a table of ticks and blanks, a row of blanks is as good as any.
    is_empty = np.full(len(rows), any(column.fill != MISSING_LEVEL for column in plan.features))
    faults: dict[int, str] = {}
    start = 0
    for column in plan.features:
        cells, block = rows[column.name], features[start : start + column.width]
        if isinstance(column, Number):
            values, is_invalid = parse_numbers(cells, column.number_format, plan.missing_words)
            is_missing = np.isnan(values)
            block[0] = soft_clip(column, np.where(is_missing, column.fill, values)) - column.centre
            block *= column.weight / column.scale
            if is_invalid.any():
                faults = _invalid_reasons(column.name, cells, is_invalid) | faults
        else:
            is_missing = _encode(column, cells, plan.missing_words, block)
        is_empty &= is_missing
        start += column.width
    faults = _name_all(is_empty, "it has no value in any column that is clustered") | faults
    if plan.id_column in rows.column_names:
        faults = _name_all(lacks_id(rows[plan.id_column]), "it has no ID") | faults
    accepted = np.ones(len(rows), bool)
    accepted[list(faults)] = False
    points = features[:, accepted] if faults else features
    return Prepared(points.T, accepted, [faults[row] for row in sorted(faults)])


def apply_in_blocks(plan: Plan, rows: pa.Table) -> Iterator[Prepared]:
    """For rows whose features may be too many to hold at once."""
    step = max(block_rows(len(plan.feature_names)), 4096)
    return (apply_plan(plan, rows.slice(start, step)) for start in range(0, len(rows) or 1, step))


def logged(values: np.ndarray, unit: float | None) -> np.ndarray:
    return values if unit is None else np.copysign(np.log1p(np.abs(values) / unit), values)


def soft_clip(column: Number, values: np.ndarray) -> np.ndarray:
    """After the logarithm, if any, and with outliers compressed. Their order is kept."""
    low = -np.inf if column.low is None else column.low
    high = np.inf if column.high is None else column.high
    inside = np.clip(values, low, high)
    result = logged(inside, column.log_unit)
    if column.reach:
        far = np.flatnonzero(inside != values)
        with np.errstate(over="ignore"):
            excess = (logged(values[far], column.log_unit) - result[far]) / column.reach
        result[far] += np.sign(excess) * column.reach * (1 - 1 / (1 + np.log1p(np.abs(excess))))
    return result


def coded(
    cells: pa.ChunkedArray, missing_words: Sequence[str], column: Feature | None = None
) -> tuple[pa.Array, np.ndarray]:
    """The words of the cells' distinct values, and each row's place among them.

    Given their `column`, the words are spelled as its levels are.
    """
    usual, aliases = MISSING, {}
    if isinstance(column, Category):
        usual = MISSING if column.missing_words is None else tuple(column.missing_words)
        aliases = column.aliases
    encoded = as_text(cells).combine_chunks().dictionary_encode(null_encoding="encode")
    words = to_words(pa.chunked_array([encoded.dictionary]), missing_words, usual)
    if aliases:
        places = pc.index_in(words, pa.array(list(aliases)))
        words = pc.coalesce(pa.array(list(aliases.values())).take(places), words)
    return words.fill_null(MISSING_LEVEL).combine_chunks(), np.asarray(encoded.indices)


def lacks_id(ids: pa.ChunkedArray) -> np.ndarray:
    """Only an empty cell is no ID: NA may be somebody's."""
    if pa.types.is_string(ids.type):
        return np.asarray(pc.equal(ids, "").fill_null(True))
    return np.asarray(pc.is_null(ids, nan_is_null=True))


def _encode(
    column: Category, cells: pa.ChunkedArray, missing_words: Sequence[str], block: np.ndarray
) -> np.ndarray:
    """Fill `block` with a row for each level, and return where the value was missing."""
    words, codes = coded(cells, missing_words, column)
    is_missing = pc.equal(words, MISSING_LEVEL)
    filled = pc.if_else(is_missing, column.fill, words)
    levels = np.asarray(pc.index_in(filled, pa.array(list(column.levels))).fill_null(-1))[codes]
    for place, share in enumerate(column.levels.values()):
        block[place] = column.weight * ((levels == place) - share)
    return np.asarray(is_missing)[codes]


def _invalid_reasons(name: str, cells: pa.ChunkedArray, is_invalid: np.ndarray) -> dict[int, str]:
    words = as_text(cells.filter(is_invalid)).to_pylist()
    return {
        row: f"column {name!r} holds {word[:_QUOTED_LETTERS]!r}, which is not a number"
        for row, word in zip(np.flatnonzero(is_invalid).tolist(), words, strict=True)
    }


def _name_all(is_at_fault: np.ndarray, reason: str) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(is_at_fault).tolist(), reason)
