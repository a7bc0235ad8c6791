"""The checks that keep a broken input from becoming the current result."""

from collections.abc import Iterator, Mapping, Sequence

from dendroflow.config.table import Night
from dendroflow.errors import InputError
from dendroflow.nightly.results import Manifest
from dendroflow.storage.intake import Intake

_NAMED = 5
_CLEAR_RISE = 0.1


class GateFailed(InputError):
    def __init__(self, gate: str, reason: str, *, can_accept: bool = True) -> None:
        way_out = " If this is right, run again with accept (--accept)." if can_accept else ""
        super().__init__(f"The gate {gate} failed: {reason}. Nothing was published.{way_out}")


def check_ids(intake: Intake) -> None:
    if intake.duplicate_ids:
        examples = _some([repr(each) for each in intake.duplicate_examples])
        reason = f"{intake.id_column} repeats in {intake.duplicate_ids:,} rows: {examples}"
        raise GateFailed("duplicate_ids", reason, can_accept=False)


def schema_changes(night: Night, before: Manifest, intake: Intake) -> list[str]:
    """Order is no change, nor is anything about a column that the settings leave out."""
    return list(_schema_changes(night, before.columns, intake.columns))


def _schema_changes(night: Night, before: dict[str, str], now: Mapping[str, str]) -> Iterator[str]:
    chosen = night.preparation
    for name in {**before, **now}:
        is_left_out = name in chosen.ignore or (chosen.use and name not in chosen.use)
        if is_left_out and name != night.id:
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


def check_input(night: Night, before: Manifest, intake: Intake, used: Sequence[str]) -> None:
    """`used` are the columns that the last clusters rest on."""
    limits = night.gates
    if limits.row_drop and intake.rows < (1 - limits.row_drop) * before.rows:
        raise GateFailed("row_drop", f"the input fell from {before.rows:,} to {intake.rows:,} rows")
    shares = {name: (before.missing.get(name, 0), intake.missing.get(name, 0)) for name in used}
    jumps = [
        f"missing values in {name!r} rose from {then:.0%} to {now:.0%}"
        for name, (then, now) in shares.items()
        if limits.missing_jump and now - then > limits.missing_jump
    ]
    if jumps:
        raise GateFailed("missing_jump", _some(jumps))


def check_rejects(night: Night, before: Manifest, share: float, where: str) -> None:
    then = before.rejected_rows / before.rows
    if night.gates.rejected_jump and share - then > night.gates.rejected_jump:
        reason = f"rejected rows rose from {then:.0%} to {share:.0%}, for the reasons in {where}"
        raise GateFailed("rejected_jump", reason)


def check_collapse(night: Night, before: Manifest, sizes: Sequence[int]) -> None:
    limit, earlier = night.gates.largest_share, [cluster.rows for cluster in before.clusters]
    then, now = max(earlier) / sum(earlier), max(sizes) / sum(sizes)
    has_collapsed = len(sizes) == 1 < len(earlier) or now - then > _CLEAR_RISE
    if limit and now >= limit and has_collapsed and night.k == before.config["k"]:
        reason = f"the rows collapsed into one cluster: it holds {now:.0%}, up from {then:.0%}"
        raise GateFailed("largest_share", reason)


def _some(items: Sequence[str]) -> str:
    more = f"; and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return "; ".join(items[:_NAMED]) + more
