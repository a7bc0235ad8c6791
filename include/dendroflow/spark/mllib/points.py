"""A data set's rows in each form that a fit takes. A form is made when first used, and cached."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from pyspark import RDD, StorageLevel

from dendroflow.core.rows import Floats, distinct_rows
from dendroflow.spark.jvm import Handle
from dendroflow.spark.jvm.fits import Instances
from dendroflow.spark.jvm.vectors import as_vectors, cache, uncache
from dendroflow.spark.session import get_spark
from dendroflow.spark.summary import Rows, summarise
from dendroflow.storage.arrays import parts_of, read_part
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import DataSet

SUMMARY_ROWS = 3000
Value = TypeVar("Value")


class Points(ExitStack[None]):
    """Each stored part is one partition, so a seed gives one result on any number of cores.

    With `most_rows`, a larger data set is reduced to an even sample of at most about that size.
    """

    def __init__(self, folder: Folder, dataset: DataSet, most_rows: int | None = None) -> None:
        super().__init__()
        step = -(-dataset.rows // (most_rows or dataset.rows))
        parts = parts_of(folder, dataset)
        self.context = get_spark().sparkContext
        self.rows, self.columns = -(-dataset.rows // step), len(dataset.columns)
        self._read = partial(_read, folder, dataset, step)
        self._groups = [parts[at : at + step] for at in range(0, len(parts), step)]
        self._is_large = dataset.is_large
        self.chunks = self.context.parallelize(self._groups, len(self._groups)).map(self._read)
        self._shared: dict[Hashable, Any] = {}

    def map(self, work: Callable[[Floats], Value]) -> list[Value]:
        """`work` on each chunk, in order. A small data set is not worth a Spark job."""
        if self._is_large:
            return self.chunks.map(work).collect()
        return [work(self._read(group)) for group in self._groups]

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Work that fits at several k share."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def cache(self, rows: RDD[Any]) -> Handle:
        """`rows` in the JVM, for as long as these points."""
        cached = cache(rows)
        self.callback(uncache, cached)
        return cached

    @cached_property
    def distinct(self) -> RDD[Rows]:
        """The chunks, each with its duplicates collapsed into weights."""
        collapsed = self.chunks.map(_collapsed)
        # The heap is left to MLlib's vectors.
        self.callback(collapsed.persist(StorageLevel.DISK_ONLY).unpersist)
        return collapsed

    @cached_property
    def summary(self) -> Rows:
        """A few thousand distinct weighted rows that stand for all, outliers included."""
        if self.rows <= 2 * SUMMARY_ROWS:
            return _collapsed(np.concatenate(self.map(np.asarray)))
        return summarise(self.distinct, self.rows, "euclidean", SUMMARY_ROWS)

    def sample(self, size: int) -> Floats:
        """About `size` rows drawn evenly, or all the rows of a smaller data set."""
        return np.concatenate(self.map(partial(_sampled, size / self.rows)))

    def instances(self, collapsed: bool, shift: float = 0.0) -> Instances:
        """The input of MLlib's k-means classes, with `shift` added to the first column."""
        chunks = self.distinct.map(lambda rows: rows.points) if collapsed else self.chunks
        shifted = chunks.flatMap(partial(_vectors, shift))
        vectors = self.once(("vectors", collapsed, shift), lambda: self.cache(shifted))
        if not collapsed:
            return Instances(vectors)
        counts = self.distinct.flatMap(lambda rows: rows.weights.tolist())
        return Instances(vectors, self.once("weights", lambda: self.cache(counts)))


def _read(folder: Folder, dataset: DataSet, step: int, parts: list[str]) -> Floats:
    chunks = [_sampled(1 / step, read_part(folder, dataset, part)) for part in parts]
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)


def _sampled(share: float, rows: Floats) -> Floats:
    if share >= 1:
        return rows
    chosen = np.random.default_rng(0).permutation(len(rows))[: int(np.ceil(share * len(rows)))]
    return rows[np.sort(chosen)]


def _collapsed(points: Floats) -> Rows:
    return Rows(*distinct_rows(points, np.ones(len(points)))[:2])


def _vectors(shift: float, points: Floats) -> Iterator[Any]:
    return as_vectors(points + shift * np.eye(1, points.shape[1]) if shift else points)
