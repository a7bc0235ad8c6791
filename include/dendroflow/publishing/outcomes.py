"""A column that was not clustered by: its rate or mean in each cluster, with a 95% interval."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from dendroflow.errors import InputError
from dendroflow.preparation.sentinels import find_sentinels, spelled
from dendroflow.sources.numbers import (
    MISSING,
    MISSING_AMONG_WORDS,
    PLAIN,
    as_text,
    is_date,
    parse_numbers,
    to_words,
)
from dendroflow.sources.truths import TRUTHS, are_truths
from dendroflow.storage.inputs import NumberFormat, read_profile
from dendroflow.storage.parts import Part, Parts

MAX_LEVELS = 12
_MOST_WORDS, _MOST_SPELLINGS = MAX_LEVELS + len(MISSING), 5000
_Z = 1.959963984540054
# Numbers may have so many words among them, which then count as missing.
_STRAY_WORDS = 0.05


class OutcomeEstimate(BaseModel):
    rows: int
    """Those that have a value."""
    value: float | None = None
    low: float | None = None
    high: float | None = None


class OutcomeMeasure(BaseModel):
    """A column's mean, or the share of rows that have one `level` of it."""

    column: str
    kind: Literal["mean", "rate"]
    level: str | None = None
    """In lower case, and `true` for yes, 1 and the like, so that every night spells it alike."""
    label: str
    """Such as `churn = Yes`."""
    overall: OutcomeEstimate
    clusters: dict[int, OutcomeEstimate]

    def among(self, others: Iterable["OutcomeMeasure"]) -> "OutcomeMeasure | None":
        """The same measure on another night."""
        same = (each for each in others if (each.column, each.level) == (self.column, self.level))
        return next(same, None)


def outcomes_of_run(
    table: Parts,
    clusters_of: Callable[[Part], tuple[np.ndarray, np.ndarray]],
    columns: Sequence[str],
    missing_words: Sequence[str] = (),
    earlier: Sequence[OutcomeMeasure] = (),
) -> list[OutcomeMeasure]:
    """Of a run's copied rows. `clusters_of` says which of a part's are labelled, and with what."""
    formats, first = read_profile(table.folder).number_formats, table.parts[0].read(list(columns))
    readers = []
    for name in columns:
        number_format = formats.get(name, PLAIN)
        values = parse_numbers(first[name], number_format).values
        sentinels = find_sentinels(name, np.sort(values[~np.isnan(values)]))
        missing = [*missing_words, *map(spelled, sentinels), *map(str, sentinels)]
        readers.append(_Reader(name, number_format, missing))
    totals = [_Tally.empty() for _ in readers]
    for tallies in table.map(partial(_count_outcomes, readers, clusters_of)):
        for total, tally in zip(totals, tallies, strict=True):
            total.add(tally)
    measured = (_measures(name, each, earlier) for name, each in zip(columns, totals, strict=True))
    return list(chain.from_iterable(measured))


def measure_outcome(
    column: str,
    batches: Iterable[tuple[pa.ChunkedArray, np.ndarray]],
    number_format: NumberFormat = PLAIN,
    missing_words: Sequence[str] = (),
    earlier: Sequence[OutcomeMeasure] = (),
) -> list[OutcomeMeasure]:
    """From batches of a column's raw cells, each with its rows' cluster IDs.

    Truth values give the rate of true, and other numbers their mean. Two words give the rate of
    the rarer, and a few words that of each. The `earlier` night's choice stands where it can.
    """
    total, reader = _Tally.empty(), _Reader(column, number_format, missing_words)
    for cells, clusters in batches:
        total.add(reader.tally(cells, clusters))
    return _measures(column, total, earlier)


class _Tally(NamedTuple):
    """Some rows' cells, read both as numbers and as words."""

    numbers: "_Moments"
    words: "_WordCounts"

    @classmethod
    def empty(cls) -> "_Tally":
        return cls(_Moments(), _WordCounts())

    def add(self, later: "_Tally") -> None:
        self.numbers.merge(later.numbers)
        self.words.merge(later.words)


class _Reader(NamedTuple):
    column: str
    number_format: NumberFormat
    missing_words: Sequence[str]

    def tally(self, cells: pa.ChunkedArray, clusters: np.ndarray) -> _Tally:
        column, number_format, missing_words = self
        if is_date(cells.type) or number_format.is_date or pa.types.is_nested(cells.type):
            raise InputError(f"The outcome {column!r} holds dates or lists, which have no mean")
        # Each distinct cell is read once, since reading words as numbers is slow.
        encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
        distinct, places = pa.chunked_array([encoded.dictionary]), np.asarray(encoded.indices)
        values, is_invalid = parse_numbers(distinct, number_format, missing_words)
        tally = _Tally.empty()
        tally.numbers.add(values[places], is_invalid[places], clusters)
        tally.words.add(distinct, places, clusters, missing_words)
        return tally


def _count_outcomes(
    readers: list[_Reader], clusters_of: Callable[[Part], tuple[np.ndarray, np.ndarray]], part: Part
) -> list[_Tally]:
    accepted, clusters = clusters_of(part)
    rows = part.read([each.column for each in readers]).filter(accepted)
    return [each.tally(rows[each.column], clusters) for each in readers]


def _measures(
    column: str, tally: _Tally, earlier: Sequence[OutcomeMeasure]
) -> list[OutcomeMeasure]:
    numbers, words = tally
    before = [each.level for each in earlier if each.column == column]
    is_numeric = numbers.invalid <= _STRAY_WORDS * (numbers.invalid + numbers.overall[0])
    levels = words.levels(is_numeric)
    if are_truths(levels) and not (before == [None] and is_numeric):
        return [words.rate(column, "true", levels)]
    if is_numeric:
        means = {id_: _mean(*each) for id_, each in sorted(numbers.clusters.items())}
        overall = _mean(*numbers.overall)
        return [
            OutcomeMeasure(
                column=column, kind="mean", label=column, overall=overall, clusters=means
            )
        ]
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"The outcome {column!r} has more than {MAX_LEVELS} values, and they are not numbers"
        )
    return [words.rate(column, level, levels) for level in _shown(levels, before)]


def _shown(levels: list[str], before: list[str | None]) -> list[str]:
    earlier = [each for each in before if each]
    if len(earlier) == 1 and len({*earlier, *levels}) <= 2:
        return earlier
    return levels[-1:] if len(levels) == 2 and len(earlier) < 2 else levels


class _Moments:
    """Each cluster's count, mean and sum of squared deviations."""

    def __init__(self) -> None:
        self.clusters: dict[int, np.ndarray] = defaultdict(partial(np.zeros, 3))
        self.overall, self.invalid = np.zeros(3), 0

    def add(self, values: np.ndarray, is_invalid: np.ndarray, clusters: np.ndarray) -> None:
        self.invalid += int(is_invalid.sum())
        ids, places = np.unique(clusters, return_inverse=True)
        is_given = ~np.isnan(values)
        values, places = values[is_given], places[is_given]
        counts = np.bincount(places, minlength=len(ids))
        means = np.bincount(places, values, len(ids)) / np.maximum(counts, 1)
        squares = np.bincount(places, (values - means[places]) ** 2, len(ids))
        for id_, *moments in zip(ids.tolist(), counts, means, squares, strict=True):
            self.clusters[id_] = _pooled(self.clusters[id_], *moments)
            self.overall = _pooled(self.overall, *moments)

    def merge(self, later: "_Moments") -> None:
        self.invalid += later.invalid
        for id_, moments in later.clusters.items():
            self.clusters[id_] = _pooled(self.clusters[id_], *moments)
            self.overall = _pooled(self.overall, *moments)


class _WordCounts:
    """Each word's rows in each cluster. It stops once it has too many words."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[int]] = defaultdict(Counter)
        self._spellings: dict[str, str] = {}
        self._ids: set[int] = set()

    def add(
        self,
        distinct: pa.ChunkedArray,
        places: np.ndarray,
        clusters: np.ndarray,
        missing: Sequence[str],
    ) -> None:
        self._ids.update(np.unique(clusters).tolist())
        # So many spellings are no category, and to read each as a word would be slow.
        texts = as_text(distinct[:_MOST_SPELLINGS])
        words = to_words(texts, missing, MISSING_AMONG_WORDS)
        for place, word in enumerate(words.to_pylist()):
            if word is not None and len(self._counts) <= _MOST_WORDS:
                ids, counts = np.unique(clusters[places == place], return_counts=True)
                self._counts[word].update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
                self._spellings.setdefault(word, texts[place].as_py().strip())

    def merge(self, later: "_WordCounts") -> None:
        self._ids |= later._ids
        for word, counts in later._counts.items():
            if len(self._counts) <= _MOST_WORDS:
                self._counts[word].update(counts)
                self._spellings.setdefault(word, later._spellings[word])

    def levels(self, is_numeric: bool) -> list[str]:
        """The commonest first. Beside numbers or truth values, NA and None mean missing."""
        found = sorted(self._counts, key=lambda word: (-self._counts[word].total(), word))
        given = [word for word in found if word not in MISSING]
        if is_numeric or are_truths(given):
            return given
        return [word for word in found if word != "na"]

    def rate(self, column: str, level: str, levels: list[str]) -> OutcomeMeasure:
        is_truth = level == "true" and are_truths(levels)
        counted = [each for each in levels if (TRUTHS[each] if is_truth else each == level)]
        hits, rows = (
            sum((self._counts[each] for each in words), Counter[int]())
            for words in (counted, levels)
        )
        return OutcomeMeasure(
            column=column,
            kind="rate",
            level=level,
            label=f"{column} = {self._spellings[counted[0]] if counted else level}",
            overall=_rate(hits.total(), rows.total()),
            clusters={id_: _rate(hits[id_], rows[id_]) for id_ in sorted(self._ids)},
        )


def _pooled(own: np.ndarray, count: float, mean: float, squares: float) -> np.ndarray:
    """Sums of plain squares would lose the spread of large numbers."""
    share, shift = count / max(own[0] + count, 1), mean - own[1]
    return own + np.array([count, shift * share, squares + shift**2 * own[0] * share])


def _rate(hits: int, rows: int) -> OutcomeEstimate:
    """With Wilson's interval."""
    if not rows:
        return OutcomeEstimate(rows=0)
    centre = (hits + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * np.sqrt(hits * (rows - hits) / rows + _Z**2 / 4) / (rows + _Z**2)
    low, high = centre - reach if hits else 0, centre + reach if hits < rows else 1
    return OutcomeEstimate(rows=rows, value=hits / rows, low=low, high=high)


def _mean(rows: float, mean: float, squares: float) -> OutcomeEstimate:
    """With Student's interval."""
    from scipy.special import stdtrit  # Readers of a result need no SciPy.

    if rows < 2:
        return OutcomeEstimate(rows=int(rows), value=mean if rows else None)
    reach = stdtrit(rows - 1, 0.975) * np.sqrt(squares / (rows - 1) / rows)
    return OutcomeEstimate(rows=int(rows), value=mean, low=mean - reach, high=mean + reach)
