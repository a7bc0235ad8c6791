"""`dendroflow.cluster`: a table's first night, on a frame and with its folders in memory."""

import os
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any

from tabulate import tabulate

from dendroflow.errors import InputError
from dendroflow.extras import naming_extras
from dendroflow.pipelines.table.draft import fill
from dendroflow.pipelines.table.named_algorithm import asks_mllib
from dendroflow.pipelines.table.night import prepare_and_cluster
from dendroflow.pipelines.table.settings import Night, TableConfig
from dendroflow.preparation.settings import Preparation, text_model_of
from dendroflow.publishing.history import History
from dendroflow.publishing.kept_rows import copy_rows
from dendroflow.publishing.results import KEPT_ROWS, Result
from dendroflow.sources.frames import as_table, index_id
from dendroflow.storage.arrays import write_tables
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_profile, write_profile
from dendroflow.storage.memory import new_memory_uri
from dendroflow.storage.runs import RunFolder
from dendroflow.storage.selection import Selection, SelectionRequest

_FRAME = "frame.parquet"
_RUN = {"dag_id": "cluster_function", "run_id": "dendroflow.cluster"}
_OF_NIGHTLY_TABLES = {
    *("source", "destination", "schedule", "gates", "refit", "drift_limit"),
    *("keep_results", "keep_rows", "keep_working_days"),
}


class ResultInMemory(Result):
    """Its files and rows last as long as it does."""

    def __init__(self) -> None:
        super().__init__(new_memory_uri())
        weakref.finalize(self, Folder(self.uri()).remove, "")

    @property
    def rows_folder(self) -> Folder:
        return Folder(self.uri(KEPT_ROWS))

    @property
    def history(self) -> None:
        return None

    def __repr__(self) -> str:
        return tabulate(self.clusters().to_pydict(), "keys", floatfmt=".1%", intfmt=",")


@naming_extras()
def cluster(
    frame: Any,
    id: str | None = None,
    k: int | range | str = "auto",
    outcomes: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    **settings: Any,
) -> Result:
    """Cluster a table as `dendroflow cluster` does, but store nothing.

    Args:
        frame: A pandas, Polars or Arrow table, which may hold text, categories and missing values.
        id: The column that names each row. By default a pandas index that has a name or is not of
            whole numbers, or else a column that looks like an ID, or else the rows' numbers from 1.
        k: The numbers of clusters to try. One number pins k. "auto" is 2 to 20, and 2 to 200 for
            a table with vectors or `text`.
        outcomes: Columns to keep out of the clustering, and to measure in each cluster.
        text: Columns of text to cluster by their meaning.
        settings: A table's, such as `level`, `names` and `seed`. Those of `preparation`, such as
            `ignore`, may stand beside them. `date` is the {date} of an `aggregate` query.

    Example:
        >>> import pandas as pd
        >>> spend = [10 + n % 7 for n in range(60)] + [900 + n for n in range(40)]
        >>> frame = pd.DataFrame({"spend": spend, "left": ["yes"] * 15 + ["no"] * 85})
        >>> result = cluster(frame, k=2, outcomes="left")
        >>> result.clusters()["summary"].to_pylist(), result.outcomes()["value"].to_pylist()
        (['low spend', 'high spend'], [0.25, 0.0])
        >>> result.model.assign(pd.DataFrame({"spend": [950]}))["cluster"].to_pylist()
        [1]
    """
    table, source, result = as_table(frame), Folder(new_memory_uri()), ResultInMemory()
    if not len(table):
        raise InputError("The input is empty: the frame has no rows")
    id = id if id is not None or settings.get("aggregate") else index_id(frame)
    given = {"source": source.uri(_FRAME), "id": id, "k": _span(k), "outcome": outcomes}
    given["text"] = text
    night = _first_night(given, settings)
    try:
        write_tables(source, _FRAME, [table])
        with _run_folder(night, len(table)) as folder:
            prepare_and_cluster(night, folder)
            about = {"source": f"a {type(frame).__name__} in memory", "files": []}
            write_profile(folder, read_profile(folder).model_copy(update=about))
            result.seal(fill(result, night, folder, History(table=night.name), None, _RUN))
            copy_rows(folder, result.rows_folder)
    finally:
        source.remove("")
    for warning in result.model.metadata.plan.warnings:
        warnings.warn(warning, stacklevel=3)  # Past the decorator.
    return result


def _span(k: int | range | str) -> int | str:
    if not isinstance(k, range):
        return k
    if k.step != 1 or not k:
        raise InputError(f"k: {k} is not a range such as range(4, 9)")
    return f"{k[0]}..{k[-1]}"


def _first_night(given: dict[str, Any], settings: dict[str, Any]) -> Night:
    if idle := sorted(settings.keys() & _OF_NIGHTLY_TABLES):
        raise InputError(f"{idle[0]}: only a table with a history has this setting")
    day = settings.pop("date", None) or datetime.now(UTC).date()
    preparation = {key: settings.pop(key) for key in Preparation.model_fields if key in settings}
    preparation = {
        key: [value] if isinstance(value, str) and key not in ("decimal", "text_model") else value
        for key, value in (dict(settings.pop("preparation", {})) | preparation).items()
    }
    if given["text"] or preparation.get("text"):
        preparation.setdefault("text_cache_days", 0)
    if isinstance(model := preparation.get("text_model"), str | os.PathLike):
        preparation["text_model"] = text_model_of(model)
    config = TableConfig.parse(given | settings | {"preparation": preparation})
    request = SelectionRequest(level=config.level, split=config.split)
    run = {"name": config.own_name(), "is_named": False, "day": day}
    run |= {"selection": Selection().after(request), "requested": request}
    return Night.parse(config.model_dump() | run)


@contextmanager
def _run_folder(night: Night, rows: int) -> Iterator[RunFolder]:
    """On disk if Spark may be needed, whose workers cannot read this process's memory."""
    if night.algorithm != "auto" or asks_mllib(night, rows):
        with TemporaryDirectory(prefix="dendroflow-") as temporary:
            yield RunFolder(temporary)
        return
    folder = RunFolder(new_memory_uri())
    try:
        yield folder
    finally:
        folder.remove("")
