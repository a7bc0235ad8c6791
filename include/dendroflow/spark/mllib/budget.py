"""A fit's budget: one that cannot meet it never starts, and one that runs over is stopped."""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

_CANCEL_EVERY_SECONDS = 0.02


class Cost(NamedTuple):
    """Roughly the least that a fit needs, beyond the rows themselves."""

    gigabytes: float = 0.0
    core_seconds: float = 0.0


class FitError(Exception):
    """A fit gave no model, and Spark can go on with the next."""


class OutOfTime(FitError):
    pass


@contextmanager
def time_limit(context: SparkContext, seconds: float) -> Iterator[None]:
    """After `seconds`, cancel the Spark job that the block is running and any that it starts."""
    tag, expired, ended = uuid.uuid4().hex, threading.Event(), threading.Event()

    def cancel() -> None:
        # A cancellation reaches only the jobs that are running, so it is repeated.
        while not ended.wait(_CANCEL_EVERY_SECONDS if expired.is_set() else seconds):
            expired.set()
            context.cancelJobsWithTag(tag)

    context.addJobTag(tag)
    threading.Thread(target=cancel, daemon=True).start()
    try:
        yield
    except (Py4JJavaError, PySparkException, ArithmeticError, MemoryError, ValueError) as error:
        _ = context.defaultParallelism  # Raises if Spark has stopped, and so cannot go on.
        if expired.is_set():
            raise OutOfTime(f"stopped at its budget of {seconds:g} s") from error
        raise FitError(_cause(error)) from error
    finally:
        ended.set()
        context.removeJobTag(tag)


def _cause(error: Exception) -> str:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, Py4JJavaError):
        # The last exception in the JVM's stack trace, without its frames.
        text = re.split(r"\n(?::|Caused by:) ", text)[-1].partition("\n\tat ")[0]
    # A Python task's exception comes last, under its traceback.
    return text.strip().split("\n")[-1 if "Traceback" in text else 0][:300]


def refusal(cost: Cost, seconds: float, gigabytes: float, cores: int) -> str | None:
    """Why a fit of this cost is not worth starting, if it is not."""
    if cost.gigabytes > gigabytes:
        return f"needs about {cost.gigabytes:,.1f} GB, over the budget of {gigabytes:g} GB"
    if cost.core_seconds / cores > seconds:
        return f"needs over {cost.core_seconds / cores:,.0f} s, and the budget is {seconds:g} s"
    return None
