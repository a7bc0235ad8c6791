"""Hot-deck imputation: an unknown cell takes the value of a similar row that has one.

The similar row is the nearest of a few donors, which a hash of the row's own values picks. So a
column keeps its distribution and its relation to the others, whatever batch the row is in.

Rows are given as (rows, columns): a centred number or a category's level, or NaN. `units`
holds each number's standard deviation, and None for each category.
"""

import base64
import zlib
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from dendroflow.preparation.hashing import hash_features

# Any column may lack values in new rows. One that does already needs donors for many cells.
_DONORS, _DONORS_IF_MISSING = 500, 2000
_DONOR_CELLS, _LEAST_DONORS = 200_000, 50
# A cell chooses among this many donors, and among at most this share, so that draws differ.
_CANDIDATES, _CANDIDATE_SHARE = 128, 0.2
_PREDICTORS = 16
_BINS = 5
_LEAST_WEIGHT = 0.01
_SHARED = 0.02
_PAIRED_VALUES, _CLOSEST_PAIRS, _AS_DENSE = 300, 0.04, 0.9


def choose_donors(rows: np.ndarray) -> str:
    """Some of the rows, as text for a plan. The rows' order does not matter."""
    rows = rows[np.argsort(_keys(rows))[np.random.default_rng(0).permutation(len(rows))]]
    turns = np.arange(1, len(rows) + 1) / _DONORS
    for is_known in ~np.isnan(rows.T):
        if not is_known.all():
            own = np.arange(1, is_known.sum() + 1) / _DONORS_IF_MISSING
            turns[is_known] = np.minimum(turns[is_known], own)
    count = min((turns <= 1).sum(), max(_DONOR_CELLS // rows.shape[1], _LEAST_DONORS))
    donors = rows[np.sort(np.argsort(turns, kind="stable")[:count])]
    return base64.b64encode(zlib.compress(donors.T.astype("<f8").tobytes(), 1)).decode()


def complete(
    rows: np.ndarray, donors: str, units: tuple[float | None, ...], draws: np.ndarray
) -> None:
    """Fill in `rows`. A cell stays NaN only if no donor has its column."""
    from dendroflow.preparation.nearest_donors import nearest_donors  # Numba is slow to import.

    deck = _deck(donors, units)
    keys = hash_array(_keys(rows) + draws.astype(np.uint64))
    # In turn, so that a row's filled cells agree with each other too.
    for column in np.flatnonzero(np.isnan(rows).any(axis=0)).tolist():
        if (pool := deck.pool(column)) is None:
            continue
        lacking = np.flatnonzero(np.isnan(rows[:, column]))
        picks = hash_array(keys[lacking] + np.uint64(column))
        starts = picks % np.uint64(pool.size)
        known = deck.standardised(rows[np.ix_(lacking, pool.predictors)], pool.predictors)
        distances, chosen = np.empty(pool.window, np.float32), np.empty(len(lacking), np.int64)
        nearest_donors(
            known, starts.astype(np.int64), pool.cells, pool.weights, pool.caps, distances, chosen
        )
        rows[lacking, column] = pool.near(chosen % pool.size, hash_array(picks))


class _Pool(NamedTuple):
    """The donors that have one column."""

    values: np.ndarray
    bandwidths: np.ndarray
    window: int
    predictors: np.ndarray
    """The other columns that say most about it."""
    cells: np.ndarray
    """As (predictors, donors). The first donors come again at the end, for the last windows."""
    weights: np.ndarray
    caps: np.ndarray
    """The most that a squared difference can count. All different levels are equally far apart."""

    @property
    def size(self) -> int:
        return len(self.values)

    def near(self, donors: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """The donors' values, each moved within its bandwidth."""
        offsets = (hashes >> np.uint64(32)) / 2**32 - (hashes & np.uint64(2**32 - 1)) / 2**32
        moved = self.values[donors] + offsets * self.bandwidths[donors]
        return np.asarray(moved.clip(self.values.min(), self.values.max()))


class _Deck:
    def __init__(self, donors: str, units: tuple[float | None, ...]) -> None:
        cells = np.frombuffer(zlib.decompress(base64.b64decode(donors)), "<f8")
        self._columns = cells.reshape(len(units), -1)
        self._is_category = np.array([unit is None for unit in units])
        self._units = np.array([unit or 1 for unit in units])
        self._pools: dict[int, _Pool] = {}

    def standardised(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((rows / self._units[columns]).clip(-1e9, 1e9), np.float32)

    def pool(self, column: int) -> _Pool | None:
        has_it = ~np.isnan(self._columns[column])
        if column not in self._pools and has_it.any():
            weights = _dependence(self._bins[:, has_it], column) + _LEAST_WEIGHT
            best = np.argsort(-weights, kind="stable")
            predictors = best[best != column][:_PREDICTORS]
            window = int(np.clip(_CANDIDATE_SHARE * has_it.sum(), 1, _CANDIDATES))
            cells = self.standardised(self._columns[np.ix_(predictors, has_it)].T, predictors).T
            self._pools[column] = _Pool(
                values := self._columns[column, has_it],
                _bandwidths(values) * ~self._is_category[column],
                window,
                predictors,
                np.ascontiguousarray(np.hstack([cells, cells[:, :window]])),
                weights[predictors].astype(np.float32),
                np.where(self._is_category[predictors], 1, np.inf).astype(np.float32),
            )
        return self._pools.get(column)

    @cached_property
    def _bins(self) -> np.ndarray:
        """Each cell's fifth of its column, or its level among the commonest. −1 if unknown."""
        bins = np.full(self._columns.shape, -1)
        for own, values, is_category in zip(bins, self._columns, self._is_category, strict=True):
            known = values[is_known := ~np.isnan(values)]
            if is_category or not len(known):
                own[is_known] = np.minimum(known, 2 * _BINS - 1)
                continue
            edges = np.unique(np.quantile(known, np.arange(1, _BINS) / _BINS, method="lower"))
            # A value that many rows share, such as 0, gets a bin of its own.
            own[is_known] = np.searchsorted(edges, known) + np.searchsorted(edges, known, "right")
        return bins


_deck = lru_cache(4)(_Deck)


def _bandwidths(values: np.ndarray) -> np.ndarray:
    """Many exact copies of a few measurements would pass for clusters, so they are smoothed.

    The bandwidth is the distance up to which pairs of values are about as dense as the closest
    pairs: a peak's own spread, however many peaks there are. A value that many rows share, such as
    0 or a rating, stays exact.
    """
    _, places, copies = np.unique(values, return_inverse=True, return_counts=True)
    is_shared = copies[places] > max(_SHARED * len(values), 1)
    loose = values[~is_shared][:_PAIRED_VALUES]
    distances = np.sort(np.abs(loose - loose[:, None])[np.triu_indices(len(loose), 1)])
    closest = int(_CLOSEST_PAIRS * len(distances))
    if not closest or not distances[closest]:
        return np.zeros(len(values))
    densities = np.arange(closest, len(distances)) / distances[closest:]
    bandwidth = distances[closest:][densities >= _AS_DENSE * densities[0]][-1]
    # More donors need less, at the rate of any kernel density estimate.
    return np.where(is_shared, 0, bandwidth * min(_PAIRED_VALUES / len(values), 1) ** 0.2)


def _dependence(bins: np.ndarray, column: int) -> np.ndarray:
    """Pearson's φ² between each column and this one, less what chance gives."""
    side = 2 * _BINS
    cells = (np.arange(len(bins))[:, None] * side + bins) * side + bins[column]
    counts = np.bincount(cells[bins >= 0], minlength=len(bins) * side**2).reshape(-1, side, side)
    own, its = counts.sum(axis=2), counts.sum(axis=1)
    rows = np.maximum(own.sum(axis=1), 1)
    expected = own[:, :, None] * its[:, None, :] / rows[:, None, None]
    # Cells that expect less than one row would pass chance for dependence.
    squares = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
    freedom = ((expected >= 1).any(axis=2).sum(axis=1) - 1) * (
        (expected >= 1).any(axis=1).sum(axis=1) - 1
    )
    return np.asarray((np.maximum(squares - freedom, 0) / rows).round(6))


def _keys(rows: np.ndarray) -> np.ndarray:
    columns = list(np.nan_to_num(rows.T.clip(-1e38, 1e38), nan=np.inf))
    return hash_features(pa.table(columns, names=list(map(str, range(len(columns))))))
