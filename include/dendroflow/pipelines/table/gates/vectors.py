"""Faults of a column of vectors or of embedded texts."""

from collections.abc import Iterator

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.pipelines.table.gates.changes import Fault
from dendroflow.pipelines.table.gates.settings import Gates
from dendroflow.preparation.plan import EmbeddedText, Plan
from dendroflow.preparation.vector_features import kept_shares

_ROUNDING = 0.05
_LEAST_ROWS = 20


def length_changes(before: Plan, now: Plan) -> list[str]:
    """Changes of the schema, which the columns' kinds do not show."""
    lengths = {each.name: each.dimensions for each in now.vectors if each.role == "vector"}
    return [
        f"the vectors in {each.name!r} changed from {each.dimensions} to {length} numbers"
        for each in before.vectors
        if (length := lengths.get(each.name, each.dimensions)) != each.dimensions
    ]


def vector_faults(before: Plan, now: Plan, points: Floats, limits: Gates) -> Iterator[Fault]:
    """`points` are the later rows, by the earlier plan."""
    used = {each.name for each in now.vectors}
    for column in (each for each in before.vectors if each.name in used):
        name, own = column.name, points[:, before.feature_slices[column.name]]
        if len(own := own[own.any(axis=1)]) < _LEAST_ROWS:
            continue
        kind = "text" if isinstance(column, EmbeddedText) else "vector"
        counts = np.unique(own[:, :4].round(6), axis=0, return_counts=True)[1]
        then, share = column.commonest_share, counts.max() / len(own)
        gate = "constant" if len(counts) == 1 else "spike"
        is_risen = share - then > max(limits.spike or 0, 0.1, 4 / np.sqrt(len(own)))
        if is_risen and getattr(limits, gate):
            what = f"holds one {kind} in {share:.0%} of the rows, up from {then:.0%}"
            yield Fault(gate, (name,), f"{name!r} {what}")
        elif limits.recoded and np.median(kept_shares(column, own)) < column.least_kept - _ROUNDING:
            cause = "another subject or language" if kind == "text" else "another encoder"
            what = f"are unlike the fitted ones, as those of {cause} would be"
            yield Fault("recoded", (name,), f"most {kind}s in {name!r} {what}")
