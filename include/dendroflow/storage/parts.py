"""A table that is stored in parts, and passes over them: on threads, or as Spark tasks.

A pass is a function of one part that returns a small summary or writes a file. It may run twice.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.storage.arrays import read_columns
from dendroflow.storage.folder import Folder

if TYPE_CHECKING:
    from dendroflow.core.runner import Runner

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCHES_PER_SLOT = 4
_MOST_PARTS_A_BATCH = 64


class Part(NamedTuple):
    folder: Folder
    name: str
    start: int
    """The place of its first row in the table, from 0."""
    rows: int

    @property
    def file_name(self) -> str:
        """For whatever is stored beside each part."""
        return self.name.rpartition("/")[2]

    @property
    def places(self) -> np.ndarray:
        return np.arange(self.start, self.start + self.rows)

    def read(self, columns: list[str] | None = None) -> pa.Table:
        return read_columns(self.folder, self.name, columns)


@dataclass(frozen=True)
class Parts:
    folder: Folder
    parts: list[Part]
    runner: "Runner"

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def map(
        self, work: Callable[[Any], Result], items: Sequence[Any] | None = None
    ) -> Iterator[Result]:
        """`work` on each part in order, or on each of these items."""
        return run_in_batches(self.runner, work, self.parts if items is None else items)

    def map_batches(self, work: Callable[[Sequence[Part]], Result]) -> Iterator[Result]:
        """For work that merges the summaries of its parts, or writes one file for them all."""
        return run_pass(self.runner, work, _batches(self.runner, self.parts))

    def take(self, places: np.ndarray, columns: list[str] | None = None) -> pa.Table:
        """The rows at ascending places."""
        cuts = np.searchsorted(places, [part.start for part in self.parts[1:]])
        wanted = [
            each for each in zip(self.parts, np.split(places, cuts), strict=True) if len(each[1])
        ]
        taken = self.map(partial(_take, columns), wanted or [(self.parts[0], places)])
        return pa.concat_tables(taken).combine_chunks()


def run_pass(
    runner: "Runner", work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`work` on each item, in order. The job's log says how long it took."""
    started, worked = time.perf_counter(), 0.0
    for result, seconds in runner.map(_attempt, work, items):
        if isinstance(result, InputError):
            raise result
        worked += seconds
        yield result
    if len(items) > 1:
        elapsed = time.perf_counter() - started
        log.info("Pass %s took %.2f s, for %.2f s of work", _name(work), elapsed, worked)


def run_in_batches(
    runner: "Runner", work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """The same with few tasks, for work whose results are small."""
    return chain.from_iterable(run_pass(runner, partial(_each, work), _batches(runner, items)))


def _batches(runner: "Runner", items: Sequence[Item]) -> list[Sequence[Item]]:
    """Equal runs of neighbouring items. No result may depend on their borders."""
    at_once = _BATCHES_PER_SLOT * runner.slots
    count = min(at_once * -(-len(items) // (at_once * _MOST_PARTS_A_BATCH)), len(items))
    ends = np.linspace(0, len(items), count + 1).astype(int)
    return [items[start:end] for start, end in pairwise(ends)]


def _attempt(work: Callable[[Item], Result], item: Item) -> tuple[Result | InputError, float]:
    started = time.perf_counter()
    try:
        return work(item), time.perf_counter() - started
    except InputError as error:  # Spark would retry it, and then bury it in a Java trace.
        return error, 0


def _name(work: Any) -> str:
    if isinstance(work, partial):
        return _name(work.args[0] if work.func is _each else work.func)
    return str(work.__name__).lstrip("_")


def _each(work: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [work(item) for item in batch]


def _take(columns: list[str] | None, wanted: tuple[Part, np.ndarray]) -> pa.Table:
    part, places = wanted
    return part.read(columns).take(places - part.start)
