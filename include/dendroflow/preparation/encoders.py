"""Fits one column's encoding."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.preparation.apply import coded, logged, read_levels, soft_clip
from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.far_groups import find_far_groups
from dendroflow.preparation.orders import Steps
from dendroflow.preparation.plan import MISSING_LEVEL, Category, FarGroup, Number, Ordered
from dendroflow.preparation.roles import MAX_LEVELS
from dendroflow.preparation.scaling import mean_and_scale
from dendroflow.preparation.settings import Preparation, Transform

MAX_CHOSEN_LEVELS = 100
_FLAG_VALUES = 3
# A column whose bulk spans no more steps than this is a scale, such as a rating or a small count.
_SCALE_STEPS = 50
# The upper half of a heavy-tailed column is this much longer than the lower half.
_LOPSIDED = 2.5
# The logarithm must bring that ratio down to this power of itself.
_EVENED = 0.6
# In lengths of the bulk: how far beyond it the limits lie, and how far outliers may pass them.
_MARGIN, _REACH, _SCALE_REACH = 0.25, 0.75, 0.25
# A far group keeps a gap of up to this many lengths of the bulk: ten standard deviations.
_FAR_GAP = 3
_LEAST_STEPS = 4
# No fitted value lies more units than this from the centre, however rare it is.
_FARTHEST = 6
_RAREST_LEVEL = 0.01
_LEAST_UNTICKED = 0.05


def fit_number(
    column: ColumnProfile,
    settings: Preparation,
    transform: Transform | None,
    keeps_far_groups: bool = True,
) -> Number:
    """`transform` is None where the values are to decide it."""
    name, values = column.name, _readable(column)
    distinct = column.distinct_values
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else 1.0
    low, middle, high = _bulk(values)
    is_flag = len(distinct) <= _FLAG_VALUES and len(values) > 2 * len(distinct)
    is_scale = is_flag or high - low <= _SCALE_STEPS * step
    unit = max(_small_magnitude(values), 5 * step if is_scale or step >= 1 else 0)
    if transform is None:
        is_capped = abs(values[len(values) // 2]) >= max(-low, high)  # Most rows are at the top.
        has_tail = not (is_scale or is_capped) and _log_evens(low, middle, high, unit)
        transform = "log" if has_tail else "none"
    number = Number(
        name=name,
        number_format=column.number_format,
        fill=_fill(name, settings, values),
        log_unit=unit if transform == "log" else None,
        sentinels={
            value: float((column.parsed.values == value).sum() / len(column.cells))
            for value in column.sentinels
        },
        is_flag=is_flag,
    )
    low, high = min(low, number.fill), max(high, number.fill)
    if name in settings.limits:
        number.low, number.high = settings.limits[name]
    elif is_flag:
        number.low, number.high = float(values[0]), float(values[-1])
    elif is_scale:
        # Whole steps, so that the scale stays even.
        number.low, number.high = low - (high - low), high + (high - low)
        number.reach = _SCALE_REACH * float(np.ptp(logged(np.array([low, high]), number.log_unit)))
    else:
        _soften(number, low, high)
    one_row = 1 / len(values)
    if number.reach and keeps_far_groups:
        values = _set_far_groups_apart(number, values, low, max(high, low + _LEAST_STEPS * step))
    number.share_below = 0 if number.low is None else int((values < number.low).sum()) * one_row
    number.share_above = 0 if number.high is None else int((values > number.high).sum()) * one_row
    _standardise(number, values)
    number.scale = settings.scale.get(name, number.scale)
    return number


def fit_ordered(column: ColumnProfile, settings: Preparation, steps: Steps) -> Ordered:
    counts = column.levels[column.levels.index.isin(steps)]
    levels = (counts / counts.sum()).to_dict()
    ordered = Ordered(
        name=column.name,
        levels=dict(sorted(levels.items(), key=lambda level: steps[level[0]])),
        fill=_given_fill(column, settings) or next(iter(levels or steps)),
        others=len(column.levels) - len(levels),
        missing_words=list(column.usual_missing),
        steps=steps,
        number=Number(name=column.name, fill=0),
    )
    if ordered.fill not in steps:
        raise InputError(f"preparation.fill: {ordered.fill!r} is no step of {column.name!r}")
    places = pa.chunked_array([read_levels(column.cells, ordered, column.missing_words)])
    ordered.number = fit_number(ColumnProfile(column.name, places, []), Preparation(), "none")
    return ordered


def is_ticked(column: ColumnProfile) -> bool:
    """Whether the column holds one word and blanks, which then are its "no"."""
    blanks = 1 - len(column.given) / len(column.cells)
    return len(column.levels) == 1 and blanks >= _LEAST_UNTICKED


def fit_category(
    column: ColumnProfile, settings: Preparation, is_chosen: bool, has_blank_level: bool
) -> Category:
    """A category that the user chose keeps its rare values too."""
    counts, fill = column.levels.copy(), _given_fill(column, settings)
    if fill is None and (has_blank_level or not len(counts)):
        fill = MISSING_LEVEL
    if fill is None:
        fill = counts.index[0]
    elif missing := column.word_counts.get(MISSING_LEVEL, 0):
        counts[fill] = counts.get(fill, 0) + missing
    shares = counts.sort_values(ascending=False, kind="stable") / counts.sum()
    common = max((shares >= _RAREST_LEVEL).sum(), 1)
    kept = shares.iloc[: MAX_CHOSEN_LEVELS if is_chosen else min(common, MAX_LEVELS)]
    others = len(shares) - len(kept)
    return Category(
        name=column.name,
        levels=kept.to_dict(),
        fill=fill,
        others=others,
        missing_words=list(column.usual_missing),
    )


def as_words(column: ColumnProfile, values: Sequence[float | str]) -> list[str]:
    """Values from the settings or a schema, spelled as the column's levels are."""
    words, codes = coded(pa.chunked_array([list(values)]), [], column.as_category)
    return list(words.take(codes).to_pylist())


def _given_fill(column: ColumnProfile, settings: Preparation) -> str | None:
    is_given = column.name in settings.fill
    return as_words(column, [settings.fill[column.name]])[0] if is_given else None


def refuse_ambiguous(column: ColumnProfile) -> None:
    if column.ambiguous:
        raise InputError(
            f"Column {column.name!r}: the mark in {column.ambiguous!r} may set off decimals or "
            "thousands. Set preparation.decimal to '.' or ','"
        )


def _readable(column: ColumnProfile) -> np.ndarray:
    refuse_ambiguous(column)
    if not len(column.values):
        words = column.invalid_cells
        held = f"text such as {words[0][:40]!r}" if words else "missing values"
        raise InputError(f"Column {column.name!r} must hold numbers, but has only {held}")
    if column.values[-1] > 1e150 or column.values[0] < -1e150:
        return column.values.clip(-1e150, 1e150)  # Their squares must be finite.
    return column.values


def _bulk(values: np.ndarray) -> tuple[float, float, float]:
    """The 5th, 50th and 95th percentiles, of the other values where one value fills most rows."""
    usual = values[len(values) // 2]
    others = values[values != usual]
    bulk = others if 0 < len(others) < len(values) / 2 else values
    cut = -(-len(bulk) // 20) if len(bulk) >= 10 else 0
    return float(min(bulk[cut], usual)), float(bulk[len(bulk) // 2]), float(max(bulk[~cut], usual))


def _small_magnitude(values: np.ndarray) -> float:
    """Below this the logarithm turns linear, so that zeros and tiny amounts are no outliers."""
    magnitudes = np.abs(values[values != 0])
    return float(np.quantile(magnitudes, 0.1)) if len(magnitudes) else 1.0


def _log_evens(low: float, middle: float, high: float, unit: float) -> bool:
    """Whether the magnitudes have a long tail, which the logarithm evens out."""
    marks = np.sort(np.abs([low, middle, high]))
    if low < 0 < high or not np.diff(marks).all():
        return False
    (lower, upper), (log_lower, log_upper) = np.diff(marks), np.diff(logged(marks, unit))
    before, after = np.log(upper / lower), np.log(log_upper / log_lower)
    return bool(before > np.log(_LOPSIDED) and abs(after) < _EVENED * before)


def _fill(name: str, settings: Preparation, values: np.ndarray) -> float:
    try:
        return float(settings.fill.get(name, values[len(values) // 2]))
    except ValueError:
        raise InputError(f"preparation.fill: {name!r} needs a number") from None


def _soften(number: Number, low: float, high: float) -> None:
    ends = logged(np.array([low, high]), number.log_unit)
    length = ends[1] - ends[0]
    limits = ends + np.array([-_MARGIN, _MARGIN]) * length
    number.low, number.high = _unlogged(limits, number.log_unit).tolist()
    number.reach = float(_REACH * length)


def _unlogged(values: np.ndarray, unit: float | None) -> np.ndarray:
    return values if unit is None else np.copysign(np.expm1(np.abs(values)) * unit, values)


def _set_far_groups_apart(
    number: Number, values: np.ndarray, low: float, high: float
) -> np.ndarray:
    """Give each far group its gap back, up to a limit. Returns the values that stay behind."""
    ends = logged(np.array([low, high]), number.log_unit)
    middle, length = ends.mean(), ends[1] - ends[0]
    for sign in -1, 1:
        outward, inner = values[::sign], ends[int(sign > 0)]
        placed = inner  # Where the clipping has left `inner`, the last value before the gap.
        for run in find_far_groups(sign * (logged(outward, number.log_unit) - middle) / length):
            extremes = outward[run][[0, -1]]
            first, last = logged(extremes, number.log_unit)
            target = placed + sign * min(abs(first - inner), _FAR_GAP * length)
            start = _unlogged(np.array([(inner + first) / 2]), number.log_unit)[0]
            lift = sign * max(sign * (target - soft_clip(number, extremes)[0]), 0)
            share = len(outward[run]) / len(values)
            number.far_groups.append(
                FarGroup(first=extremes[0], last=extremes[1], share=share, start=start, lift=lift)
            )
            inner, placed = last, soft_clip(number, extremes)[1]
    for group in number.far_groups:  # Strays near a group are lifted with it.
        values = values[np.sign(group.first - group.start) * (values - group.start) <= 0]
    return values


def _standardise(number: Number, values: np.ndarray) -> None:
    shaped = soft_clip(number, values)
    number.centre, deviation = map(float, mean_and_scale(shaped))
    if number.is_flag:
        # Its two ends lie as far apart as two levels of a category.
        number.scale = float(np.ptp(shaped) / np.sqrt(2)) or 1.0
    else:
        farthest = np.abs(shaped - number.centre).max()
        number.scale = float(max(deviation, farthest / _FARTHEST)) or 1.0
