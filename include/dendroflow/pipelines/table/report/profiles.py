"""What sets each cluster apart, in the table's own units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.pipelines.table.report.wording import Notation, figure
from dendroflow.preparation.apply import apply_plan, coded, logged, read_numbers
from dendroflow.preparation.plan import MISSING_LEVEL, Feature, Number, Plan
from dendroflow.publishing.labelled_rows import LabelledRows
from dendroflow.sources.numbers import as_text, find_missing, is_date

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2_000_000
_LEAST_EACH = 200
_TYPICAL = 3


@dataclass(frozen=True)
class ProfileSample:
    """Rows of every cluster, however small. `weights` says how many rows each stands for."""

    rows: pa.Table
    places: np.ndarray
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    gaps: np.ndarray  # How many of each row's numbers are missing.


class Trait(NamedTuple):
    """One column in one cluster, beside the other rows."""

    column: str
    # From −1 to 1: the chance that its row has more than another row, minus the chance of less.
    contrast: float
    inside: float
    outside: float
    # For a category or flag, the value whose shares these are. Otherwise "median" or "mean".
    measure: str
    is_share: bool = False
    # The middle half of the cluster and of the other rows, along the column's range from 0 to 1.
    spans: tuple[tuple[float, float], ...] = ()
    notation: Notation | None = None
    is_date: bool = False
    quartiles: tuple[float, float] = (0, 0)
    # Each sampled row's rank from 0 to 1, or NaN. For a share, its value's number instead.
    codes: np.ndarray = np.empty(0)
    level: int = 0


class Profile(NamedTuple):
    traits: dict[str, Trait]
    # By column: the median, or the commonest value and its share.
    usual: dict[str, float | tuple[str, float]]


def draw_sample(labelled: LabelledRows, ids: np.ndarray, plan: Plan) -> ProfileSample:
    """`ids` has that of each leaf's published cluster."""
    clusters, sizes = map(np.array, zip(*labelled.sizes_of(ids).items(), strict=True))
    budget = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // len(plan.feature_names), 5000))
    quotas = np.minimum(sizes, np.maximum(sizes * budget // len(labelled), _LEAST_EACH))
    rng = np.random.default_rng(0)
    ranks = {
        cluster: rng.choice(size, quota, replace=False)
        for cluster, size, quota in zip(clusters, sizes, quotas, strict=True)
    }
    columns = list({*plan.used, *filter(None, [plan.id_column])})
    rows, places, leaves, _ = labelled.take(ids, ranks, columns)
    weights = (sizes / quotas)[np.searchsorted(clusters, ids[leaves])]
    prepared = apply_plan(plan, rows)
    measures = (rows[column.name] for column in plan.features if column.is_measured)
    gaps = sum(
        (find_missing(each, plan.missing_words) for each in measures), prepared.has_unknown * 1
    )
    return ProfileSample(rows, places, prepared.points, ids[leaves], weights, gaps)


def profile(sample: ProfileSample, plan: Plan) -> dict[int, Profile]:
    profiles = {int(cluster): Profile({}, {}) for cluster in np.unique(sample.labels)}
    for column in plan.features:
        if isinstance(column, Number) and column.is_measured:
            _describe_numbers(sample, column, plan, profiles)
        else:
            _describe_levels(sample, column, plan, profiles)
    return profiles


def as_table(profiles: dict[int, Profile]) -> pa.Table:
    """A row for each cluster and column, the most telling column first."""
    rows = [
        {
            "cluster": cluster,
            "column": trait.column,
            "typical": usual_text(found, trait.column),
            "measure": "share" if trait.is_share else trait.measure,
            "level": trait.measure if trait.is_share else None,
            "value": trait.inside,
            "elsewhere": trait.outside,
            "contrast": trait.contrast,
        }
        for cluster, found in profiles.items()
        for trait in sorted(found.traits.values(), key=lambda trait: -abs(trait.contrast))
    ]
    texts = dict.fromkeys(["column", "typical", "measure", "level"], pa.string())
    figures = dict.fromkeys(["value", "elsewhere", "contrast"], pa.float64())
    return pa.Table.from_pylist(rows, pa.schema({"cluster": pa.int32()} | texts | figures))


def usual_text(found: Profile, column: str) -> str:
    """The median, or the commonest value."""
    if isinstance(usual := found.usual.get(column), float):
        return figure(usual, found.traits[column].is_date, found.traits[column].notation)
    return usual[0] if usual else "missing"


def typical_rows(sample: ProfileSample, cluster: int) -> np.ndarray:
    """The places in the sample of the few different rows nearest to the cluster's median."""
    members = np.flatnonzero(sample.labels == cluster)
    points = sample.points[members]
    distances = ((points - np.median(points, axis=0)) ** 2).sum(axis=1)
    # A filled-in median would make a row look more typical than it is.
    ranking = np.column_stack([sample.gaps[members], distances])
    return members[np.unique(ranking, axis=0, return_index=True)[1][:_TYPICAL]]


def spelled_levels(
    cells: pa.ChunkedArray, column: Feature, plan: Plan
) -> tuple[list[str], list[str], np.ndarray]:
    """The distinct words, each as most rows write it, and each row's place among them."""
    words, codes = coded(cells, plan.missing_words, column)
    levels, level_of = np.unique(words.to_pylist(), return_inverse=True)
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    written = as_text(cells.take(firsts)).to_pylist()
    names = {level_of[code]: written[code] for code in np.argsort(counts)}
    shown = ["missing" if word == MISSING_LEVEL else names[at] for at, word in enumerate(levels)]
    return levels.tolist(), shown, level_of[codes]


def _describe_numbers(
    sample: ProfileSample, column: Number, plan: Plan, profiles: dict[int, Profile]
) -> None:
    values = read_numbers(sample.rows[column.name], column, plan.missing_words).values
    order = np.argsort(values)[: np.isfinite(values).sum()]
    if not len(order):
        return
    values, weights, labels = values[order], sample.weights[order], sample.labels[order]
    _, ties = np.unique(values, return_inverse=True)
    tied = np.bincount(ties, weights) / weights.sum()
    ranks = (np.cumsum(tied) - tied / 2)[ties]
    axis = logged(_quantiles(values, weights, [0.01, 0.99]), column.log_unit)
    notation, codes = Notation.of(values), np.full(len(sample.labels), np.nan)
    codes[order] = ranks
    holds_dates = column.number_format.is_date or is_date(sample.rows[column.name].type)
    for cluster, found in profiles.items():
        if not (is_inside := labels == cluster).any():
            continue
        sides = [is_inside, is_inside if is_inside.all() else ~is_inside]
        quartiles = [_quantiles(values[side], weights[side], [0.25, 0.5, 0.75]) for side in sides]
        rank, other_rank = (np.average(ranks[side], weights=weights[side]) for side in sides)
        middles, measure = [each[1] for each in quartiles], "median"
        found.usual[column.name] = float(middles[0])
        if (middles[0] - middles[1]) * (rank - other_rank) <= 0:
            middles = [np.average(values[side], weights=weights[side]) for side in sides]
            measure = "mean"
        ends = (np.interp(logged(each[::2], column.log_unit), axis, [0, 1]) for each in quartiles)
        found.traits[column.name] = Trait(
            column=column.name,
            contrast=2 * (rank - other_rank),
            inside=middles[0],
            outside=middles[1],
            measure=measure,
            spans=tuple((low, high) for low, high in ends),
            notation=notation,
            is_date=holds_dates,
            quartiles=(quartiles[0][0], quartiles[0][2]),
            codes=codes,
        )


def _describe_levels(
    sample: ProfileSample, column: Feature, plan: Plan, profiles: dict[int, Profile]
) -> None:
    _, names, levels = spelled_levels(sample.rows[column.name], column, plan)
    clusters = np.searchsorted(list(profiles), sample.labels)
    counts = np.bincount(clusters * len(names) + levels, sample.weights, len(profiles) * len(names))
    counts = counts.reshape(len(profiles), len(names))
    for found, own in zip(profiles.values(), counts, strict=True):
        others = counts.sum(axis=0) - own if len(profiles) > 1 else own
        inside, outside = own / own.sum(), others / others.sum()
        best, commonest = (inside - outside).argmax(), inside.argmax()
        found.usual[column.name] = (names[commonest], inside[commonest])
        contrast = inside[best] - outside[best]
        found.traits[column.name] = Trait(
            column.name,
            contrast,
            inside[best],
            outside[best],
            names[best],
            is_share=True,
            codes=levels,
            level=int(best),
        )


def _quantiles(ascending: np.ndarray, weights: np.ndarray, shares: list[float]) -> np.ndarray:
    reached = np.cumsum(weights)
    return ascending[np.searchsorted(reached, np.array(shares) * reached[-1])]
