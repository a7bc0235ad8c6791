"""Applies a plan to a batch of rows, in this process or in a Spark task."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.preparation.imputation import complete
from dendroflow.preparation.plan import (
    MISSING_LEVEL,
    Category,
    EmbeddedText,
    Feature,
    Number,
    Ordered,
    Plan,
    Scalar,
    Vector,
    Words,
)
from dendroflow.preparation.vector_features import read_texts, vector_features
from dendroflow.sources.blocks import block_rows, plain
from dendroflow.sources.numbers import MISSING, Numbers, as_text, parse_numbers, to_words

_QUOTED_LETTERS = 40


class Prepared(NamedTuple):
    points: np.ndarray
    """The features of the accepted rows."""
    accepted: np.ndarray
    reasons: list[str]
    """One for each row that is not accepted."""
    has_unknown: np.ndarray
    """For each accepted row, whether any of its features was imputed."""


class Scores(NamedTuple):
    """Rows as they were read, before anything is imputed."""

    columns: np.ndarray
    """As (columns, rows): a clipped and centred number or a category's level. NaN if unknown.

    A column of vectors has 0 here.
    """
    faults: dict[int, str]
    """Why each of these rows is rejected."""


def apply_plan(
    plan: Plan, batch: pa.Table | pa.RecordBatch, draw: int | np.ndarray = 0
) -> Prepared:
    """A row's features depend on that row alone, and are finite.

    An unknown cell takes the value of a similar fitted row. Each `draw` gives another equally
    likely completion of the rows that `has_unknown` marks, and leaves all others as they are. So
    to see how much a row's gaps matter, apply the plan to just those rows with draws 1, 2, 3….
    A run's stored features are draw 0. With an array, each row of the batch has a draw of its own.
    """
    scores, faults = read_scores(plan, rows := plain(pa.table(batch)))
    vectors = {}
    for column in plan.vectors:
        vectors[column.name], found = vector_features(column, rows[column.name], plan.missing_words)
        faults = found | faults
    accepted = np.ones(scores.shape[1], bool)
    accepted[list(faults)] = False
    scores = scores[:, accepted] if faults else scores
    has_unknown = np.isnan(scores).any(axis=0)
    if has_unknown.any():
        draws = np.broadcast_to(draw, accepted.shape)[accepted][has_unknown]
        scores[:, has_unknown] = _completed(plan, scores[:, has_unknown], draws)
    reasons = [faults[row] for row in sorted(faults)]
    vectors = {name: own[accepted] if faults else own for name, own in vectors.items()}
    return Prepared(_features(plan, scores, vectors).T, accepted, reasons, has_unknown)


def read_scores(plan: Plan, rows: pa.Table) -> Scores:
    if absent := sorted({*plan.used} - {*rows.column_names}):
        raise InputError(f"The input has no column {absent[0]!r}, which the model uses")
    scores = np.empty((len(plan.features), len(rows)))
    # In a table of ticks and blanks, a row of blanks is as good as any.
    is_empty = np.full(len(rows), any(column.fill != MISSING_LEVEL for column in plan.features))
    faults: dict[int, str] = {}
    for column, own in zip(plan.features, scores, strict=True):
        cells = rows[column.name]
        if isinstance(column, Vector):
            own[:], is_empty[:] = 0, False
            continue
        if isinstance(column, Number):
            values, is_invalid = read_numbers(cells, column, plan.missing_words)
            if is_invalid.any():
                faults = _invalid_reasons(column.name, cells, is_invalid) | faults
        else:
            values = read_levels(cells, column, plan.missing_words)
        is_missing = np.isnan(values)
        own[:] = _scored(column, values)
        if not plan.imputes(column):
            own[is_missing] = _fill_score(column)
        is_empty &= is_missing
    faults = _name_all(is_empty, "it has no value in any column that is clustered") | faults
    if texts := [each.name for each in plan.vectors if isinstance(each, EmbeddedText)]:
        # Many blanks would be cut up by the other columns, and hide the clusters of the texts.
        blanks = [read_texts(rows[name], plan.missing_words).is_null() for name in texts]
        reason = f"it has no text in {' or '.join(map(repr, texts))}"
        faults = _name_all(np.all(list(map(np.asarray, blanks)), axis=0), reason) | faults
    if plan.id_column in rows.column_names:
        faults = _name_all(lacks_id(rows[plan.id_column]), "it has no ID") | faults
    return Scores(scores, faults)


def read_numbers(cells: pa.ChunkedArray, column: Number, missing_words: Sequence[str]) -> Numbers:
    """In the column's own units, with NaN for its sentinels too."""
    values, is_invalid = parse_numbers(cells, column.number_format, missing_words)
    if column.sentinels:
        values = np.where(np.isin(values, list(column.sentinels)), np.nan, values)
    return Numbers(values, is_invalid)


def read_levels(
    cells: pa.ChunkedArray, column: Ordered | Category, missing_words: Sequence[str]
) -> np.ndarray:
    """Each row's step, or its place among the levels. NaN where it is unknown."""
    words, codes = coded(cells, missing_words, column)
    levels = _level_codes(column, words)
    return np.where(np.asarray(pc.equal(words, MISSING_LEVEL)), np.nan, levels)[codes]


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
    for group in column.far_groups:
        start, first = logged(np.array([group.start, group.first]), column.log_unit)
        with np.errstate(over="ignore"):
            along = (logged(values, column.log_unit) - start) / (first - start)
        result += group.lift * along.clip(0, 1)
    return result


def coded(
    cells: pa.ChunkedArray, missing_words: Sequence[str], column: Feature | None = None
) -> tuple[pa.Array, np.ndarray]:
    """The words of the cells' distinct values, and each row's place among them.

    Given their `column`, the words are spelled as its levels are.
    """
    usual, aliases = MISSING, {}
    if isinstance(column, Words):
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


def _level_codes(column: Ordered | Category, words: pa.Array) -> np.ndarray:
    """A category's other words share the place after its last level."""
    known = column.steps if isinstance(column, Ordered) else column.levels
    places = np.asarray(pc.index_in(words, pa.array(list(known))).fill_null(len(known)))
    if isinstance(column, Ordered):
        return np.array([*column.steps.values(), np.nan])[places]
    return places.astype(float)


def _scored(column: Scalar, values: np.ndarray) -> np.ndarray:
    if isinstance(column, Category):
        return values
    return soft_clip(number := _number(column), values) - number.centre


def _number(column: Number | Ordered) -> Number:
    return column.number if isinstance(column, Ordered) else column


def _fill_score(column: Feature) -> float:
    if isinstance(column, Vector):
        return 0
    if isinstance(column, Number):
        return float(_scored(column, np.array([column.fill]))[0])
    return float(_scored(column, _level_codes(column, pa.array([column.fill])))[0])


def _completed(plan: Plan, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    if plan.donors:
        units = [
            None if isinstance(one, Category | Vector) else _number(one).scale
            for one in plan.features
        ]
        complete(scores.T, plan.donors, tuple(units), draws)
    for place in np.flatnonzero(np.isnan(scores).any(axis=1)):  # No donor has this column.
        scores[place, np.isnan(scores[place])] = _fill_score(plan.features[place])
    return scores


def _features(plan: Plan, scores: np.ndarray, vectors: dict[str, np.ndarray]) -> np.ndarray:
    """As (features, rows). Without categories, it takes the place of the `scores`."""
    width = sum(column.width for column in plan.features)
    features = scores if width == len(scores) else np.empty((width, scores.shape[1]))
    rows = iter(features)
    for column, own in zip(plan.features, scores, strict=True):
        if isinstance(column, Vector):
            for along in vectors[column.name].T:
                next(rows)[:] = along
        elif isinstance(column, Category):
            for place, share in enumerate(column.levels.values()):
                next(rows)[:] = column.weight * ((own == place) - share)
        else:
            np.multiply(own, column.weight / _number(column).scale, out=next(rows))
    return features


def _invalid_reasons(name: str, cells: pa.ChunkedArray, is_invalid: np.ndarray) -> dict[int, str]:
    words = as_text(cells.filter(is_invalid)).to_pylist()
    return {
        row: f"column {name!r} holds {word[:_QUOTED_LETTERS]!r}, which is not a number"
        for row, word in zip(np.flatnonzero(is_invalid).tolist(), words, strict=True)
    }


def _name_all(is_at_fault: np.ndarray, reason: str) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(is_at_fault).tolist(), reason)
