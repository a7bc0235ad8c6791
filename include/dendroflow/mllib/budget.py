"""A fit's budget: one that cannot meet it never starts, and one that runs over is stopped."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from dendroflow.mllib.algorithms import Cost


class FitError(Exception):
    """A fit gave no model, and Spark can go on with the next."""


class OutOfTime(FitError):
    pass


@contextmanager
def time_limit(context: SparkContext, seconds: float) -> Iterator[None]:
    """After `seconds`, cancel the Spark job that the block is running and any that it starts."""
    group, expired, java = uuid.uuid4().hex, threading.Event(), context._jsc.sc()

    def expire() -> None:
        expired.set()
        java.cancelJobGroupAndFutureJobs(group)

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    context.setJobGroup(group, "a fit with a time budget")
    timer.start()
    try:
        yield
    except (Py4JJavaError, PySparkException, ArithmeticError, MemoryError, ValueError) as error:
        if java.isStopped():
            raise
        if expired.is_set():
            raise OutOfTime(f"stopped at its budget of {seconds:g} s") from error
        raise FitError(_cause(error)) from error
    finally:
        timer.cancel()
        java.clearJobGroup()


def _cause(error: Exception) -> str:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, Py4JJavaError):
        cause = error.java_exception
        while cause.getCause() is not None:
            cause = cause.getCause()
        text = cause.toString()
    # A Python task's exception comes last, under its traceback.
    return text.strip().split("\n")[-1 if "Traceback" in text else 0][:300]


def refusal(cost: Cost, seconds: float, gigabytes: float, cores: int) -> str | None:
    """Why a fit of this cost is not worth starting, if it is not."""
    if cost.gigabytes > gigabytes:
        return f"needs about {cost.gigabytes:,.1f} GB, over the budget of {gigabytes:g} GB"
    if cost.core_seconds / cores > seconds:
        return f"needs over {cost.core_seconds / cores:,.0f} s, and the budget is {seconds:g} s"
    return None
