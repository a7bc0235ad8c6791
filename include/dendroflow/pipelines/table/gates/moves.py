"""Recurring IDs whose rows would change cluster, as when IDs are out of step with their rows."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.pipelines.table.gates import statistics as stats
from dendroflow.pipelines.table.gates.changes import LEAST_PAIRS, Change
from dendroflow.pipelines.table.gates.elapsed_time import TOLERANCE
from dendroflow.publishing.results import Result
from dendroflow.publishing.stored_tables import Piece, pieces_of
from dendroflow.sources.numbers import as_text
from dendroflow.spark.stored_rows import runner_for
from dendroflow.storage.parts import run_pass

_UNRELATED = 0.1


class Moves(NamedTuple):
    """Shares of the recurring IDs, by the earlier model."""

    rows: int
    moved: float
    exchanged: float
    """The moves that cancel out. A merge, or recency that rises for all, moves rows one way."""
    by_chance: float
    """What `exchanged` would be if the IDs were shuffled."""
    recurring: float
    """Of the later night's IDs."""


def count_moves(before: Result, ids: pa.ChunkedArray, clusters: pa.ChunkedArray) -> Moves | None:
    """None if too few of the IDs recur."""
    runner, work = runner_for(before.manifest.rows, before), partial(_find_ids, as_text(ids))
    found = pa.concat_tables(run_pass(runner, work, pieces_of(before)))
    pairs = [found["cluster"], clusters.take(found["place"])]
    then, now = (each.to_numpy() for each in pa.table(pairs, ["then", "now"]).drop_null().columns)
    if len(then) < LEAST_PAIRS:
        return None
    known, codes = np.unique([then, now], return_inverse=True)
    flows = np.zeros((len(known), len(known)))
    np.add.at(flows, tuple(codes), 1 / len(then))

    def exchanged(flows: np.ndarray) -> float:
        return float((np.minimum(flows.sum(axis=0), flows.sum(axis=1)) - flows.diagonal()).sum())

    by_chance = exchanged(np.outer(flows.sum(axis=1), flows.sum(axis=0)))
    return Moves(len(then), 1 - flows.trace(), exchanged(flows), by_chance, len(then) / len(ids))


def _find_ids(ids: pa.ChunkedArray, piece: Piece) -> pa.Table:
    """The earlier cluster of each that recurs, and its place among the `ids`."""

    def found(labels: pa.Table) -> pa.Table:
        places = pc.index_in(as_text(labels["id"]), value_set=ids)
        return pa.table({"cluster": labels["cluster"], "place": places}).drop_null()

    return pa.concat_tables(map(found, piece.read(["id", "cluster"])))


def moved_rows(
    moves: Moves, usual: float, limit: float, changes: list[Change], is_long_gap: bool
) -> str | None:
    """`usual` is the share that traded clusters on the last night, or NaN."""
    # Where one cluster holds nearly all rows, even a full shuffle moves few of them.
    least = min(limit, max(limit * 3.5 * moves.by_chance, limit / 4)) + np.nan_to_num(usual)
    if moves.exchanged <= least + 2 * np.sqrt(least * max(1 - least, 0) / moves.rows):
        return None
    if not _is_beyond_time(moves, changes, is_long_gap):
        return None
    reason = f"{moves.moved:.0%} of the IDs that recur would change cluster"
    if paired := [each for each in changes if each.is_paired]:
        worst = max(paired, key=lambda each: (not each.words, -abs(each.persistence)))
        then, now = worst.pairs
        at = int(np.argmax(then != now))
        reason += (
            f", and {worst.name!r} differs for {stats.share(then != now):.0%}, such as from "
            f"{worst.shown(then[at])} to {worst.shown(now[at])}"
        )
    return f"{reason}. The IDs may be out of step with their rows"


def _is_beyond_time(moves: Moves, changes: list[Change], is_long_gap: bool) -> bool:
    """Whether the time between the two nights cannot explain the moves."""
    clocks = [each for each in changes if each.step and each.is_paired and not each.is_discrete]
    if clocks:  # No row can age faster than time passes.
        return all(
            stats.share(each.pairs[1] - each.pairs[0] > (1 + TOLERANCE) * each.step + 1) > 0.03
            for each in clocks
        )
    if not is_long_gap and moves.recurring > 0.5:
        return True
    noise = 3 / np.sqrt(moves.rows)
    is_unrelated = all(each.persistence < max(_UNRELATED, noise) for each in changes)
    return is_unrelated and moves.exchanged > 0.9 * moves.by_chance
