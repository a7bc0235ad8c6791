"""Where kernels run: on threads here, or as Spark tasks in `dendroflow.spark`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

from numba import config

from dendroflow.core.thread_map import thread_map

PARTS_PER_SLOT = 8
"""Enough parts in a pass that uneven ones even out."""

Shared = TypeVar("Shared")
Part = TypeVar("Part")
Result = TypeVar("Result")


class Runner(Protocol):
    @property
    def slots(self) -> int:
        """How many parts can run at once."""
        ...

    def map(
        self, kernel: Callable[[Shared, Part], Result], shared: Shared, parts: Sequence[Part]
    ) -> Iterator[Result]:
        """Yields kernel(shared, part) for each part, in order. `shared` never changes.

        Where it is a plain tuple, an item that the call before had too is not sent again.
        """
        ...


class Threads:
    """Runs kernels that release the GIL: by default on NUMBA_NUM_THREADS, or every core.

    Example:
        >>> from dendroflow import linkage
        >>> linkage([[0], [1], [5]], runner=Threads(2)).shape
        (2, 4)
    """

    def __init__(self, count: int | None = None) -> None:
        if count is not None and count < 1:
            raise ValueError(f"the number of threads must be at least 1, not {count}")
        self.slots: int = count or config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

    def map(
        self, kernel: Callable[[Shared, Part], Result], shared: Shared, parts: Sequence[Part]
    ) -> Iterator[Result]:
        if min(self.slots, len(parts)) <= 1:
            return (kernel(shared, part) for part in parts)
        return thread_map(partial(kernel, shared), parts, self.slots, queued_per_thread=4)
