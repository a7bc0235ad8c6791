"""Copies a source's rows into a run's folder, in parts. It is the run's only copy of them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dendroflow.core.runner import Runner, Threads
from dendroflow.core.thread_map import thread_map
from dendroflow.preparation.hashing import hash_rows, hash_sums
from dendroflow.sources.blocks import (
    block_rows,
    is_filled,
    merged_order,
    ordered_columns,
    regrouped,
    typed_columns,
)
from dendroflow.sources.numbers import find_missing
from dendroflow.sources.scans import Split
from dendroflow.storage import inputs as stored
from dendroflow.storage.folder import Folder
from dendroflow.storage.parts import Item, Result, run_in_batches

log = logging.getLogger(__name__)
GROUP_ROWS = 500_000
"""Neighbouring splits are read together until they have about so many rows."""


class CopySummary(NamedTuple):
    sizes: dict[str, int] = {}  # noqa: RUF012
    """Each part's rows, by its name."""
    missing: np.ndarray = np.zeros(1)
    """Each column's count of missing values."""
    hash_sums: np.ndarray = np.zeros(2, np.uint64)
    has_gaps: bool = False
    last_row: pa.Table = pa.table({})
    typed_numbers: frozenset[str] = frozenset()
    seen_orders: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @property
    def rows(self) -> int:
        return sum(self.sizes.values())

    @property
    def orders(self) -> dict[str, list[str]]:
        return {
            name: merged_order(list(order) for its, order in self.seen_orders if its == name)
            for name, _ in self.seen_orders
        }

    def then(self, later: "CopySummary") -> "CopySummary":
        return CopySummary(
            self.sizes | later.sizes,
            self.missing + later.missing,
            self.hash_sums + later.hash_sums,
            self.has_gaps or later.has_gaps,
            later.last_row if later.sizes else self.last_row,
            self.typed_numbers | later.typed_numbers,
            tuple(dict.fromkeys(self.seen_orders + later.seen_orders)),
        )


def copy_rows(folder: Folder, blocks: Iterator[pa.Table], missing_words: list[str]) -> CopySummary:
    """Rows that only this process can read."""
    copied = _copy(folder, missing_words, 0, blocks, has_threads=True)
    stored.list_parts(folder, copied.sizes)
    return copied


def copy_splits(
    folder: Folder, splits: Sequence[Split], missing_words: list[str], runner: Runner
) -> CopySummary:
    groups = list(enumerate(_grouped(splits)))
    if len(groups) == 1:
        return copy_rows(folder, _blocks(splits), missing_words)
    summaries = over_source(runner, partial(_read_source, folder, missing_words), groups)
    stored.list_parts(folder, (copied := reduce(CopySummary.then, summaries)).sizes)
    return copied


def over_source(
    runner: Runner, work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """A source may be on the driver's own disk, or need credentials that only the driver has."""
    if len(items) > 1 and not isinstance(runner, Threads):
        try:
            return list(run_in_batches(runner, work, items))
        except Exception as error:
            log.warning(
                "The executors could not read the source, so the driver tries: %.2000s", error
            )
    return list(run_in_batches(Threads(), work, items))


def _grouped(splits: Sequence[Split]) -> list[list[Split]]:
    groups: list[list[Split]] = []
    rows = GROUP_ROWS
    for split in splits:
        if rows >= GROUP_ROWS:
            groups.append([])
            rows = 0
        groups[-1].append(split)
        rows += split.rows
    return groups


def _blocks(splits: Sequence[Split]) -> Iterator[pa.Table]:
    return chain.from_iterable(split.blocks() for split in splits)


def _read_source(
    folder: Folder, missing_words: list[str], group: tuple[int, list[Split]]
) -> CopySummary:
    return _copy(folder, missing_words, group[0], _blocks(group[1]), has_threads=False)


def _copy(
    folder: Folder,
    missing_words: list[str],
    group: int,
    blocks: Iterator[pa.Table],
    has_threads: bool,
) -> CopySummary:
    marks = CopySummary()

    def noted(block: pa.Table) -> pa.Table:
        """Regrouping keeps only the first block's marks."""
        nonlocal marks
        typed, orders = frozenset(typed_columns(block)), ordered_columns(block).items()
        seen = tuple((name, tuple(order)) for name, order in orders)
        marks = marks.then(CopySummary(typed_numbers=typed, seen_orders=seen))
        return block

    def write(part: tuple[int, pa.Table]) -> CopySummary:
        number, block = part
        return CopySummary(
            {stored.write_rows(folder, group, number, block): len(block)},
            np.array([find_missing(each, missing_words).sum() for each in block.columns]),
            hash_sums(hash_rows([block])),
            not is_filled(block).all(),
            block.take([len(block) - 1]),  # A slice would hold on to the whole block.
        )

    first = next(blocks, pa.table({}))
    parts = regrouped(map(noted, chain([first], blocks)), block_rows(first.num_columns))
    written: Iterable[CopySummary] = (
        thread_map(write, enumerate(parts)) if has_threads else map(write, enumerate(parts))
    )
    return reduce(CopySummary.then, written, CopySummary()).then(marks)
