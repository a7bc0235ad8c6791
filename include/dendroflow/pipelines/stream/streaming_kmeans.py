"""Streaming k-means: takes the files that have arrived since the last run, and stops."""

import re
import time
from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame

from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, distinct_rows
from dendroflow.core.trees.sampling import draw
from dendroflow.errors import InputError
from dendroflow.pipelines.stream.settings import StreamConfig
from dendroflow.pipelines.stream.state import StreamFolder, Update, labels_file
from dendroflow.pipelines.stream.update import updated
from dendroflow.preparation.plain_scaling import PlainScaling
from dendroflow.sources.file_splits import is_empty_part
from dendroflow.sources.files import locate, tables_below
from dendroflow.sources.tables import read_table
from dendroflow.spark.mllib.kmeans import summary_centres
from dendroflow.spark.session import get_spark
from dendroflow.storage.arrays import write_columns
from dendroflow.storage.records import Figure, Fit, Outcome
from dendroflow.storage.runs import RunFolder, safe_name

ALGORITHM = "streaming_kmeans"
_START_ROWS = 20_000
_SHOWN_FILES = 100
_FILES = "path string, modificationTime timestamp, length long, content binary"


def run(config: StreamConfig, folder: RunFolder) -> Outcome:
    fs, path = top = locate(source := config.folder or "")
    if not top.is_folder():
        raise InputError(f"folder: {config.folder} is not a folder")
    if is_local := isinstance(fs, LocalFileSystem):
        source = path = str(Path(path).resolve())
    files = tables_below(fs, path)  # Refuses what Spark would pass over.
    state = StreamFolder(config.name or safe_name(source))
    with state.lock():
        stream = _Stream(config, source, state, folder)
        if is_local:
            _on_new_files(source, state.uri("checkpoint"), stream.take)
        else:  # Spark does not know fsspec's file systems, and the state knows what was taken.
            stream.take([file.path for file in files])
        return _outcome(config.name or Path(source).name, state, folder)


def _on_new_files(source: str, checkpoint: str, take: Callable[[list[str]], None]) -> None:
    """Spark tracks which files are new, and offers a batch again until it has been taken."""
    refusals = []

    def on_batch(batch: DataFrame, _: int) -> None:
        rows = sorted(batch.select("modificationTime", "path").collect())
        try:
            take([str(Path(row.path.removeprefix("file:"))) for row in rows])
        except InputError as error:
            refusals.append(error)
            raise

    options = {
        "recursiveFileLookup": "true",
        "ignoreMissingFiles": "true",
        "maxFileAge": "36500d",  # By default, a file a week older than the newest is passed over.
    }
    spark = get_spark()
    # Past 32 files, Spark would look each one up in a task of its own, which takes 40 ms.
    spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", str(2**31 - 1))
    files = spark.readStream.format("binaryFile").schema(_FILES).options(**options)
    literal = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", f"file://{source}")  # Hadoop takes it as a glob.
    writer = files.load(literal).drop("content").writeStream.foreachBatch(on_batch)
    query = writer.option("checkpointLocation", checkpoint).trigger(availableNow=True).start()
    try:
        query.awaitTermination()
    except StreamingQueryException:
        if refusals:
            raise refusals[0] from None
        raise


class _Stream:
    def __init__(
        self, config: StreamConfig, source: str, state: StreamFolder, folder: RunFolder
    ) -> None:
        self.config, self.source, self.state, self.folder = config, source, state, folder
        self.last = next(state.latest_first(), None)
        self.settings = {"use": config.use, "ignore": config.ignore}
        last = self.last
        if last and (len(last.centres), last.space.settings) != (config.k, self.settings):
            raise InputError(
                f"this stream began with k = {len(last.centres)} and {last.space.settings}: "
                "keep those, or give it another name to start afresh"
            )

    def take(self, paths: list[str]) -> None:
        # Listed after Spark's listing, so that no file that it offers is too new to be here.
        fs, root = locate(self.source)
        listed = {file.path: file for file in tables_below(fs, root)}
        tables = (path for path in paths if path in listed and not is_empty_part(listed[path]))
        for file in self.state.unseen([str(Path(path).relative_to(root)) for path in tables]):
            try:
                self._take_file(file)
            except InputError as error:
                cause = str(error) if Path(file).name in str(error) else f"{file}: {error}"
                raise InputError(f"{cause}. Mend or remove it, and the stream goes on") from None

    def _take_file(self, file: str) -> None:
        started, config, last = time.perf_counter(), self.config, self.last
        if not len(table := read_table(f"{self.source.removesuffix('/')}/{file}")):
            return
        space = last.space if last else PlainScaling.fit(table, self.settings)
        scaled = space.apply(table)
        is_complete = np.isfinite(scaled).all(axis=1)
        if not len(points := scaled[is_complete]):
            raise InputError("every row has a missing value")
        centres = np.array(last.centres) if last else self._first_centres(points)
        weights = np.array(last.weights) if last else np.zeros(config.k)
        labels = Nearest.of_centres(centres).predict(points)
        cohesion = np.square(points - centres[labels]).sum(axis=1).mean()
        discount = config.decay ** (len(points) if config.time_unit == "rows" else 1)
        centres, weights = updated(centres, weights, points, labels, discount)

        clusters = np.zeros(len(table), np.int32)
        clusters[is_complete] = labels
        has_id = space.id_column in table.column_names
        columns = {
            "id": table[space.id_column] if has_id else np.arange(len(table)) + 1,
            "cluster": pa.array(clusters, mask=~is_complete),
            "reason": pa.array(np.full(len(table), "a value is missing"), mask=is_complete),
        }
        write_columns(self.state, labels_file(file), columns)
        self.last = Update(
            number=last.number + 1 if last else 1,
            file=file,
            run=self.folder.uri(),
            rows=len(points),
            rejected_rows=len(table) - len(points),
            seconds=time.perf_counter() - started,
            cohesion=cohesion,
            space=space,
            centres=centres.tolist(),
            weights=weights.tolist(),
        )
        self.state.add(self.last)
        self.folder.tell(f"{file}: {len(points):,} rows")

    def _first_centres(self, points: Floats) -> Floats:
        sample = points if len(points) <= _START_ROWS else draw(points, _START_ROWS).rows
        rows, weights, *_ = distinct_rows(sample, np.ones(len(sample)))
        if len(rows) < self.config.k:
            raise InputError(f"as the first file, it needs {self.config.k} distinct rows")
        return summary_centres(rows, weights, self.config.k, self.config.seed)


def _outcome(name: str, state: StreamFolder, folder: RunFolder) -> Outcome:
    """This run's files include those of its earlier tries."""
    taken = list(takewhile(lambda each: each.run == folder.uri(), state.latest_first()))
    shown = list(islice(state.latest_first(), _SHOWN_FILES))[::-1]
    rows = sum(each.rows for each in taken)
    found: dict[str, float] = {
        "files": len(taken),
        "rejected_rows": sum(each.rejected_rows for each in taken),
    }
    details: dict[str, object] = {"files": len(taken), "state": state.uri(), "history": []}
    if taken:
        found["cohesion"] = sum(each.cohesion * each.rows for each in taken) / rows
    if shown:
        space, centres = shown[-1].space, np.array([each.centres for each in shown])
        moves = np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=2).max(axis=1)
        fields = {"number", "file", "rows", "rejected_rows", "cohesion", "seconds"}
        details |= {
            "columns": space.columns,
            "centres": (centres[-1] * space.units + space.origins).tolist(),
            "weights": shown[-1].weights,
            "history": [
                each.model_dump(include=fields) | {"move": move}
                for each, move in zip(shown, moves.tolist(), strict=True)
            ],
        }
    about: dict[str, Any] = {"algorithm": ALGORITHM, "dataset": name}
    seconds = sum(each.seconds for each in taken)
    return Outcome(
        fits=[Fit(rows=rows, seconds=seconds, details=details, **about)],
        figures=[Figure(measure=m, value=v, size=rows, **about) for m, v in found.items()],
    )
