"""One build of a tree: its state, which checkpoints save, and its progress.

A build is a series of rounds, each a pass and then a merge step. Between rounds the merges are
the whole state. Within one, the state also holds the round's arrays. What a round does depends
on that state alone, never on the clock or the runner, so a resumed build repeats no work and
gives the same bits.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import PARTS_PER_SLOT, Runner, Threads
from dendroflow.core.trees.merges import Merges, no_merges
from dendroflow.core.trees.payload import TaskPayload, on_content

CHECKPOINT_FORMAT = 3
_READABLE_FORMATS = 2, 3  # Format 2 only lacks some kinds of array.

_MERGES_PER_CALL = 1024
_SMALLEST_PART_SECONDS = 0.0005
_LARGEST_PART_SECONDS = 4.0
_LARGEST_PART_BYTES = 16e6
# Spark holds all results of one call at once, a few times over, in a heap that is 1 GB by default.
_LARGEST_BATCH_BYTES = 128e6

Arrays = Mapping[str, NDArray[Any]]
Record = TypeVar("Record", bound=tuple[Any, ...])
Shared = TypeVar("Shared")
Result = TypeVar("Result")


class Store(Protocol):
    def load(self) -> Arrays | None:
        """The arrays saved last, or None where there are none or they are torn."""

    def save(self, arrays: Arrays, /) -> None:
        """Replaces the saved arrays, all at once or not at all."""


@dataclass(frozen=True)
class Checkpoints:
    """Where and how often to save, besides after every round.

    Example:
        >>> from dendroflow import linkage
        >>> from dendroflow.storage.checkpoints import CheckpointFile
        >>> from dendroflow.storage.folder import Folder
        >>> checkpoints = Checkpoints(CheckpointFile(Folder("work"), "tree"), every_seconds=10)
        >>> linkage([[0], [1], [5]], checkpoints=checkpoints).shape
        (2, 4)
    """

    store: Store
    every_merges: int | None = None
    every_seconds: float = 60.0

    def __post_init__(self) -> None:
        if self.every_merges is not None and self.every_merges < 1:
            raise ValueError(f"every_merges must be at least 1, not {self.every_merges}")


class Progress(NamedTuple):
    passes: int
    """The pass under way, from 1."""
    pass_fraction: float
    merges: int
    total_merges: int
    seconds_left: float
    """A rough figure for the whole tree, from the speed of this pass."""

    def __str__(self) -> str:
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return (
            f"pass {self.passes}: {self.pass_fraction:.0%}, "
            f"{self.merges:,} of {self.total_merges:,} merges, about {minutes}:{seconds:02} left"
        )


class WorkAhead(NamedTuple):
    """The work expected after a pass: more passes like it, and then more distances."""

    passes: float = 0.0
    pairs: float = 0.0


_TALLY = np.dtype(
    [
        ("settled", "i8"),  # The merges made before this round.
        ("passes", "i8"),
        ("pairs", "i8"),
        ("last_clusters", "i8"),  # These three describe the round before this one.
        ("last_pairs", "i8"),
        ("last_length", "i8"),
    ]
)


def _in_batches(seconds: Floats, sizes: Ints, first: int, slots: int) -> list[list[range]]:
    """Splits the blocks from `first` on into parts, and those into calls of the runner.

    There are enough parts to keep the slots busy and checkpoints on time, but none is trivial.
    """
    seconds, sizes = seconds[first:], sizes[first:]
    parts = min(max(seconds.sum() // _SMALLEST_PART_SECONDS, 1), PARTS_PER_SLOT * slots)
    part_seconds = min(seconds.sum() / parts, _LARGEST_PART_SECONDS)
    loads = np.maximum(seconds / part_seconds, sizes / _LARGEST_PART_BYTES)
    # A block goes where its middle falls.
    numbers = (np.cumsum(loads) - loads / 2).astype(np.int64)
    edges = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(loads)]
    batches: dict[int, list[range]] = {}
    bytes_so_far = np.cumsum(sizes)
    for start, stop in pairwise(edges):
        batch = batches.setdefault(bytes_so_far[start] // _LARGEST_BATCH_BYTES, [])
        batch.append(range(first + start, first + stop))
    return list(batches.values())


class TreeBuild:
    def __init__(
        self,
        points: Floats,
        runner: Runner,
        checkpoints: Checkpoints | None,
        fingerprint: Callable[[], bytes],
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self._runner, self._checkpoints, self._progress = runner, checkpoints, progress
        self._points = points
        self._arrays: dict[str, NDArray[Any]] = {}
        if checkpoints:
            identity = {
                "format": np.array(CHECKPOINT_FORMAT),
                "fingerprint": np.frombuffer(fingerprint(), np.uint8),
            }
            saved = checkpoints.store.load() or {}
            fits = saved.get("format") in _READABLE_FORMATS and np.array_equal(
                saved.get("fingerprint", ()), identity["fingerprint"]
            )
            self._arrays = {key: np.require(saved[key], None, ["C", "W"]) for key in saved if fits}
            self._arrays |= identity
        self.merges = self.keep("merges", Merges, lambda: no_merges(len(points)))
        self.tally = self._array("tally", lambda: np.zeros(1, _TALLY))[0]
        self.resumed_merges = self._saved_merges = self.made
        self._saved_at, self._seconds_ahead = time.monotonic(), 0.0

    @property
    def made(self) -> int:
        return int(self.merges.made[0])

    @property
    def threads(self) -> Threads:
        """For work on this process's own memory."""
        return Threads(self._runner.slots if isinstance(self._runner, Threads) else None)

    def keep(self, name: str, kind: type[Record], make: Callable[[], Record]) -> Record:
        """A named tuple of arrays that checkpoints save: as it was saved, or else new."""
        keys = [f"{name}.{field}" for field in kind._fields]  # type: ignore[attr-defined]
        if keys[0] not in self._arrays:
            made = make()
            self._arrays.update(zip(keys, made, strict=True))
        return kind(*(self._arrays[key] for key in keys))

    def _array(self, name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if name not in self._arrays:
            self._arrays[name] = make()
        return self._arrays[name]

    def holds(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self._arrays)

    def add(self, name: str, array: NDArray[Any]) -> None:
        """Keeps one more of the arrays that `added` gives."""
        self._arrays[f"{name}.{len(self._arrays):08}"] = array

    def added(self, name: str) -> list[NDArray[Any]]:
        return [self._arrays[key] for key in sorted(self._arrays) if key.startswith(f"{name}.")]

    def drop(self, prefix: str) -> None:
        self._arrays = {key: a for key, a in self._arrays.items() if not key.startswith(prefix)}

    def map(
        self, task: Callable[[Shared, range], tuple[Result, int]], shared: Shared, blocks: int
    ) -> list[Result]:
        """The results of a step that is too short for checkpoints, over blocks of equal cost."""
        count = min(PARTS_PER_SLOT * self._runner.slots, blocks)
        parts = [range(at * blocks // count, (at + 1) * blocks // count) for at in range(count)]
        content = self._points, TaskPayload(shared)
        return [result for result, _ in self._runner.map(partial(on_content, task), content, parts)]

    def sweep(
        self,
        task: Callable[[Shared, range], tuple[Result, int]],
        shared: Shared,
        block_seconds: Floats,
        block_bytes: Ints,
        ahead: WorkAhead,
    ) -> Iterator[tuple[range, Result]]:
        """Yields the results of a pass's unfinished blocks, which the caller keeps."""
        swept = self._array("round.swept", lambda: np.zeros(2, np.int64))
        first, elapsed = int(swept[0]), np.cumsum(block_seconds)
        batches = _in_batches(block_seconds, block_bytes, first, self._runner.slots)
        started, pairs_here = time.monotonic(), 0
        run_batch = partial(
            self._runner.map, partial(on_content, task), (self._points, TaskPayload(shared))
        )
        results = chain.from_iterable(map(run_batch, batches))
        for blocks, (result, pairs) in zip(chain(*batches), results, strict=True):
            yield blocks, result
            swept[:] = blocks.stop, swept[1] + pairs
            pairs_here += pairs
            if self._progress:
                seconds, done = time.monotonic() - started, elapsed[blocks.stop - 1]
                whole = seconds * elapsed[-1] / block_seconds[first : blocks.stop].sum()
                self._seconds_ahead = ahead.passes * whole + ahead.pairs * seconds / (
                    pairs_here + 1
                )
                self._report(done / elapsed[-1], whole * (1 - done / elapsed[-1]))
            self._save_if_due()

    @property
    def swept_pairs(self) -> int:
        """How many distances this round's pass took."""
        return int(self._arrays.get("round.swept", (0, 0))[1])

    def merge(self, step: Callable[[int], bool]) -> None:
        """Calls step(quota of merges) until it says that it has finished."""
        every = self._checkpoints and self._checkpoints.every_merges
        while not step(min(_MERGES_PER_CALL, every - self._unsaved if every else _MERGES_PER_CALL)):
            self._report(1.0, 0.0)
            self._save_if_due()

    def end_round(self, clusters: int = 0, length: int = 0) -> None:
        tally, pairs = self.tally, self.swept_pairs
        tally["settled"], tally["passes"] = self.made, tally["passes"] + 1
        tally["pairs"] += pairs
        tally["last_clusters"], tally["last_pairs"], tally["last_length"] = clusters, pairs, length
        self.drop("round.")
        self._save()

    @property
    def _unsaved(self) -> int:
        return self.made - self._saved_merges

    def _report(self, fraction: float, seconds: float) -> None:
        if self._progress:
            passes, total = int(self.tally["passes"]) + 1, len(self.merges.heights)
            self._progress(
                Progress(passes, fraction, self.made, total, seconds + self._seconds_ahead)
            )

    def _save_if_due(self) -> None:
        if (when := self._checkpoints) and (
            time.monotonic() - self._saved_at >= when.every_seconds
            or self._unsaved >= (when.every_merges or np.inf)
        ):
            self._save()

    def _save(self) -> None:
        if self._checkpoints:
            self._checkpoints.store.save(self._arrays)
            self._saved_at, self._saved_merges = time.monotonic(), self.made
