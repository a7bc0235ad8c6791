"""Spreads a stage's work: small data sets over Spark's tasks, large ones over a whole machine."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from dendroflow.errors import InputError
from dendroflow.spark.session import get_spark
from dendroflow.storage.records import DataSet

Item = TypeVar("Item")
Result = TypeVar("Result")


def by_size(datasets: Sequence[DataSet]) -> tuple[list[DataSet], list[DataSet]]:
    """The small data sets and the large ones."""
    small = [dataset for dataset in datasets if not dataset.is_large]
    return small, [dataset for dataset in datasets if dataset.is_large]


def spread(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work(item)` for each item, in order, from one Spark job.

    A lone item stays on the driver, which saves starting a Python worker.
    """
    if len(items) <= 1:
        return [work(item) for item in items]

    def attempt(item: Item) -> Result | InputError:
        # Raised in a task, the error would be retried and then buried in a Java trace.
        try:
            return work(item)
        except InputError as error:
            return error

    context = get_spark().sparkContext
    tasks = min(len(items), 4 * context.defaultParallelism)
    results = []
    for result in context.parallelize(items, tasks).map(attempt).collect():
        if isinstance(result, InputError):
            raise result
        results.append(result)
    return results
