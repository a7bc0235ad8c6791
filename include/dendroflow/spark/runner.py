"""Runs the numeric core's kernels as Spark tasks."""

import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark import Broadcast, SparkContext
from pyspark.sql import SparkSession

from dendroflow.core.runner import PARTS_PER_SLOT, Part, Result, Shared

_TASKS_PER_SLOT = 2  # Starting a Python task takes about 0.1 s.
_MOST_PARTS_PER_TASK = 4  # A task's results stand in the executor's heap together.


class SparkRunner:
    """A pass is one job, unless it is too long for a checkpoint interval or returns too much.

    The executors need Dendroflow installed: Numba cannot cache code that is shipped in a zip.

    Example:
        >>> from dendroflow import linkage
        >>> linkage([[0], [1], [5]], runner=SparkRunner(spark))[:, 2].tolist()
        [1.0, 4.5]
    """

    def __init__(self, spark: SparkSession) -> None:
        self._context = spark.sparkContext
        self._sent: list[_OwnedBroadcast] = []

    @property
    def slots(self) -> int:
        """Read anew each time, since executors come and go."""
        return self._context.defaultParallelism

    def map(
        self, kernel: Callable[[Shared, Part], Result], shared: Shared, parts: Sequence[Part]
    ) -> Iterator[Result]:
        if not parts:
            return
        is_tuple = type(shared) is tuple
        items: Any = shared if is_tuple else (shared,)
        broadcasts = self._send(items)

        def run_batch(batch: Sequence[Part]) -> list[Result]:
            if not gc.get_freeze_count():
                # A worker collects garbage after each task: 0.05 s with Numba's objects to visit.
                gc.freeze()
            values: Any = tuple(broadcast.value for broadcast in broadcasts)
            return [kernel(values if is_tuple else values[0], part) for part in batch]

        while parts:
            # With slack, so that a pass of a few parts more needs no job of its own for them.
            count = len(parts) // max(1, len(parts) // (PARTS_PER_SLOT * self.slots))
            job, parts = parts[:count], parts[count:]
            # Assigned round-robin, since neighbouring parts tend to be alike in cost.
            per_slot = max(_TASKS_PER_SLOT, -(-count // (_MOST_PARTS_PER_TASK * self.slots)))
            batches = min(count, per_slot * self.slots)
            tasks = self._context.parallelize([job[at::batches] for at in range(batches)], batches)
            done = tasks.map(run_batch).collect()
            yield from (done[at % batches][at // batches] for at in range(count))

    def _send(self, items: Sequence[Any]) -> list[Broadcast[Any]]:
        before = {id(each.item): each for each in self._sent}
        self._sent = [
            before.get(id(item)) or _OwnedBroadcast(self._context, item) for item in items
        ]
        return [each.broadcast for each in self._sent]


class _OwnedBroadcast:
    """A broadcast, which ends when no runner keeps it."""

    def __init__(self, context: SparkContext, item: Any) -> None:
        self.item, self.broadcast = item, context.broadcast(item)
        weakref.finalize(self, _destroy, self.broadcast).atexit = False


def _destroy(broadcast: Broadcast[Any]) -> None:
    # The session may have ended first, and the broadcast with it.
    with suppress(Py4JError, OSError):
        broadcast.destroy()
