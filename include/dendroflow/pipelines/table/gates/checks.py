"""The checks that keep a broken input from becoming the current result."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from dendroflow.errors import InputError
from dendroflow.pipelines.table.gates.comparison import Comparison
from dendroflow.pipelines.table.gates.sample import sample_rows
from dendroflow.pipelines.table.gates.settings import Gates
from dendroflow.pipelines.table.gates.statistics import standard_error
from dendroflow.pipelines.table.settings import AUTO, USUAL_KS, Night
from dendroflow.preparation.plan import Plan
from dendroflow.publishing.results import Manifest, Result
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import InputProfile, stored_rows

LEAST_BATCH = 20
_NAMED = 5
_CLEAR_RISE = 0.1
_RARE = 0.001
"""Groups with a smaller share of the rows may come and go."""
_STANDARD_ERRORS = 4


class GateFailed(InputError):
    def __init__(self, gate: str, reason: str, *, can_accept: bool = True) -> None:
        way_out = " If this is right, run again with accept (--accept)." if can_accept else ""
        super().__init__(f"The gate {gate} failed: {reason}. Nothing was published.{way_out}")


def check_ids(profile: InputProfile) -> None:
    if profile.duplicate_ids:
        examples = _some([repr(each) for each in profile.duplicate_examples])
        reason = f"{profile.id_column} repeats in {profile.duplicate_ids:,} rows: {examples}"
        raise GateFailed("duplicate_ids", reason, can_accept=False)


def schema_changes(night: Night, before: Manifest, profile: InputProfile) -> list[str]:
    """Order is no change, nor is anything about a column that the settings leave out."""
    dropped = {each.column for each in before.outcomes} - profile.columns.keys()
    columns = {name: kind for name, kind in before.columns.items() if name not in dropped}
    return list(_schema_changes(night, columns, profile.columns))


def _schema_changes(night: Night, before: dict[str, str], now: Mapping[str, str]) -> Iterator[str]:
    chosen, outcomes = night.preparation, {name.casefold() for name in night.outcome}
    for name in {**before, **now}:
        is_left_out = name in chosen.ignore or (chosen.use and name not in chosen.use)
        if (is_left_out and name != night.id) or name.casefold() in outcomes:
            continue
        if name not in now:
            yield f"the column {name!r} is gone"
        elif name not in before:
            yield f"the column {name!r} is new"
        elif before[name] != now[name] and "empty" not in (before[name], now[name]):
            yield f"the column {name!r} changed from {before[name]} to {now[name]}"


def check_schema(night: Night, changes: list[str]) -> None:
    if changes and night.gates.schema_change:
        raise GateFailed("schema_change", _some(changes))


def check_rows(night: Night, before: Manifest, profile: InputProfile) -> None:
    limit = night.gates.row_drop
    if limit and profile.rows < (1 - limit) * before.rows:
        raise GateFailed(
            "row_drop", f"the input fell from {before.rows:,} to {profile.rows:,} rows"
        )


def check_missing(limits: Gates, comparison: Comparison) -> None:
    before, profile = comparison.before.manifest, comparison.profile
    shares = {
        each.name: (comparison.missing_before(each.name), profile.missing[each.name])
        for each in comparison.columns
    }
    if comparison.is_batch:  # It may be the very segment in which the values were missing.
        shares = {name: pair for name, pair in shares.items() if pair[1] > min(3 * pair[0], 0.9)}
    jumps = [
        f"missing values in {name!r} rose from {then:.0%} to {now:.0%}"
        for name, (then, now) in shares.items()
        if _has_jumped(limits.missing_jump, then, now, before.rows, profile.rows)
    ]
    if jumps:
        raise GateFailed("missing_jump", _some(jumps))


def check_rejects(night: Night, comparison: Comparison, labelled: int, where: str) -> None:
    before, rows = comparison.before.manifest, comparison.profile.rows
    then, now = before.rejected_rows / before.rows, 1 - labelled / rows
    if comparison.prepared and not has_same(night, before, "id", "preparation"):
        # Rows that only the new settings reject are no fault of the input.
        now = min(now, 1 - comparison.prepared.accepted.mean())
    if _has_jumped(night.gates.rejected_jump, then, now, before.rows, rows):
        reason = f"rejected rows rose from {then:.0%} to {now:.0%}, for the reasons in {where}"
        raise GateFailed("rejected_jump", reason)


def check_values(limits: Gates, comparison: Comparison) -> None:
    if faults := comparison.faults(limits):
        gate = faults[0].gate
        reasons = [one.reason + ("" if one.gate == gate else f" ({one.gate})") for one in faults]
        raise GateFailed(gate, _some(reasons, ". "))


def check_batch(
    result: Result, folder: Folder, plan: Plan, profile: InputProfile, day: date
) -> None:
    """Hold the rows that `assign` has read to the result's own gates on values."""
    if profile.rows < LEAST_BATCH:
        return
    limits, days = Gates.parse(result.manifest.config["gates"]), (day - result.manifest.day).days
    comparison = Comparison(
        result, sample_rows(stored_rows(folder), profile), profile, plan, days, is_batch=True
    )
    check_missing(limits, comparison)
    check_values(limits, comparison)


def check_collapse(night: Night, before: Manifest, sizes: Sequence[int]) -> None:
    limit, earlier = night.gates.largest_share, [cluster.rows for cluster in before.clusters]
    then, now = max(earlier) / sum(earlier), max(sizes) / sum(sizes)
    common = sum(each > _RARE * sum(earlier) for each in earlier)
    has_collapsed = (
        sum(each > _RARE * sum(sizes) for each in sizes) == 1 < common or now - then > _CLEAR_RISE
    )
    settings = "k", "algorithm", "tree", "id", "preparation", "outcome"
    has_same_settings = has_same(night, before, *settings)
    if limit and now >= limit and has_collapsed and has_same_settings:
        reason = f"the rows collapsed into one cluster: it holds {now:.0%}, up from {then:.0%}"
        raise GateFailed("largest_share", reason)


def has_same(night: Night, before: Manifest, *settings: str) -> bool:
    now, then = night.result_settings(), before.config
    if before.format == 1 and (then["k"], now["k"]) == (USUAL_KS, AUTO):  # Its default.
        then = then | {"k": AUTO}
    return all(now.get(key) == then.get(key) for key in settings)


def _has_jumped(limit: float | None, then: float, now: float, *rows: int) -> bool:
    chance = _STANDARD_ERRORS * (then * (1 - then)) ** 0.5 * standard_error(*rows)
    return limit is not None and now - then > max(limit, chance)


def _some(items: Sequence[str], between: str = "; ") -> str:
    more = f"; and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return between.join(items[:_NAMED]) + more
