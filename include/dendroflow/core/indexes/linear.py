"""Runs the linear-time passes over blocks of rows, wherever those are kept."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

from dendroflow.core.indexes.definitions import SQUARED_METRICS, Facts, Needs
from dendroflow.core.indexes.partitions import LabelledRows
from dendroflow.core.indexes.sums import ClusterSums, Spreads

Pass = Callable[[LabelledRows], list[Any]]
"""From a block of rows to one result for each partition. Results add up."""
Blocks = Callable[[Pass], Iterable[list[Any]]]
"""Gives the results of a pass on blocks that together hold every row once."""


def block_rows(columns: int, counts: Sequence[int]) -> int:
    """Few enough rows that a block's temporary arrays stay in the processor's cache."""
    return max(2**18 // max(columns, *counts), 1024)


def add_up(results: Iterable[list[Any]]) -> list[Any]:
    return reduce(lambda ours, theirs: [a + b for a, b in zip(ours, theirs, strict=True)], results)


def linear_facts(
    blocks: Blocks, counts: Sequence[int], needs: Needs, metric: str, scale: float
) -> list[Facts]:
    """All that can be known in linear time about partitions of `counts` clusters each."""
    sums = add_up(blocks(partial(_sums, counts, Needs.SCATTER in needs)))
    facts = [Facts(one, metric, scale) for one in sums]
    squared = metric in SQUARED_METRICS
    with_silhouette = squared and Needs.SILHOUETTES in needs
    if with_silhouette or Needs.SPREADS in needs:
        spreads = add_up(blocks(partial(_spreads, sums, metric, with_silhouette)))
        for one, spread in zip(facts, spreads, strict=True):
            one.spreads, one.silhouette = spread, spread.silhouette / one.n
    if squared and Needs.PAIR_SUMS in needs:
        for one in facts:
            one.pair_sums = one.sums.squared_pair_sums()
    return facts


def _sums(counts: Sequence[int], full: bool, block: LabelledRows) -> list[ClusterSums]:
    return [
        ClusterSums.of(block.points, block.weights, codes, k, full)
        for codes, k in zip(block.codes, counts, strict=True)
    ]


def _spreads(
    sums: list[ClusterSums], metric: str, with_silhouette: bool, block: LabelledRows
) -> list[Spreads]:
    return [
        Spreads.of(block.points, block.weights, codes, one, metric, with_silhouette)
        for codes, one in zip(block.codes, sums, strict=True)
    ]
