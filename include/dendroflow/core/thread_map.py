"""`map` on threads, with a bound on how much it holds."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEW_THREADS = min(os.cpu_count() or 1, 4)
_callers = threading.local()


def thread_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = _FEW_THREADS,
    queued_per_thread: int = 1,
) -> Iterator[Result]:
    """Results in order. The bounded queue keeps them from piling up behind a slow item."""
    pool = _pool(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > queued_per_thread * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def _pool(threads: int) -> ThreadPoolExecutor:
    """Kept between calls, as starting threads takes longer than a small pass.

    Each calling thread has its own, so that a kernel can use one too. A fork starts anew.
    """
    pools = vars(_callers).setdefault("pools", {})
    return pools.setdefault((os.getpid(), threads), ThreadPoolExecutor(threads))
