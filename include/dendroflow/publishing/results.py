"""A published result: a folder that is written once, and then never changes."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from html import escape
from pathlib import Path
from posixpath import dirname
from typing import TYPE_CHECKING, Any, Literal, Self
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, model_validator

from dendroflow.errors import InputError
from dendroflow.home import home
from dendroflow.publishing.outcomes import OutcomeMeasure
from dendroflow.publishing.result_tables import cluster_table, outcome_table, rule_table
from dendroflow.publishing.rules.records import RuleList
from dendroflow.storage.arrays import count_rows, find_row, read_columns, read_groups
from dendroflow.storage.findings import Changes, ClusterTree, LevelShares, Share
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import NumberFormat
from dendroflow.storage.records import Record
from dendroflow.storage.runs import REPORT
from dendroflow.storage.table_versions import TableVersion

if TYPE_CHECKING:
    from dendroflow.publishing.explanation import Explanation
    from dendroflow.publishing.history import History
    from dendroflow.publishing.model.table_model import TableModel

MANIFEST = "result.json"
LABELS = "labels.parquet"
LABELS_CSV = "labels.csv"
PROBABILITIES = "probabilities.parquet"
PROFILES = "profiles.parquet"
REJECTS = "rejects.parquet"
KEPT_ROWS = ".rows"
IN_PARTS = 3
"""The format of a result in which a table is a folder of parts."""
_MODEL_FILES = ("model.json", "model.npz")
_READERS: dict[str, Any] = {"json": json.load, "npz": ZipFile, "parquet": pq.read_metadata}


class PublishedTree(ClusterTree):
    clusters: list[Share] = Field(default=[])
    """Those of the published level."""

    @model_validator(mode="after")
    def _with_a_level(self) -> Self:
        """Release 0.2.0 had one level, and listed none."""
        if self.clusters and not self.levels:
            self.levels = [LevelShares(level=1, clusters=self.clusters)]
        return self

    def with_names(self, names: Mapping[int, str]) -> Self:
        copy = super().with_names(names)
        copy.clusters = copy.levels[copy.published_level - 1].clusters
        return copy


class DamagedResult(InputError):
    pass


class Manifest(PublishedTree, Record):
    """What a result holds and where it came from. It is the last file to be written."""

    format: Literal[1, 2, 3] = 2  # type: ignore[assignment]
    table: str
    day: date
    dag_id: str
    run_id: str
    files: list[str]
    algorithm: str
    refitted: bool
    notes: list[str]
    changes: Changes | None
    source: str
    fingerprint: str
    rows: int
    rejected_rows: int
    id_column: str | None
    columns: dict[str, str]
    missing: dict[str, float]
    config: dict[str, Any]
    seed: int
    versions: dict[str, str]
    # Format 1 ends here.
    built_on: str | None = None
    """The name of the folder of the result that this one followed."""
    copy_of: str | None = None
    """That of the result from which this one differs only in its clusters' names."""
    starts_again: bool = False
    """An unnamed table's source had come to hold another table."""
    next_cluster: int = 0
    """The lowest ID that the table had never used."""
    content_hash: str = ""
    source_version: TableVersion | None = Field(default=None, exclude_if=lambda it: it is None)
    """That of a Delta or Iceberg table."""
    stale_since: date | None = None
    """Set if the input has not changed since an earlier date."""
    summaries: dict[int, str] = Field(default={})
    """What each published cluster stands out for."""
    rules: RuleList | None = None
    outcomes: list[OutcomeMeasure] = Field(default=[])
    number_formats: dict[str, NumberFormat] = Field(default={})
    """Those of the input's columns that are not plain."""
    checksums: dict[str, str] = Field(default={})
    """The SHA-256 of each other file, or of each of its parts."""


class Result(Folder):
    @classmethod
    def draft(cls, table: str, day: date) -> Self:
        """A folder that no other run will pick."""
        return cls(table_folder(table).uri(f"{day}-{uuid.uuid4().hex[:12]}"))

    @staticmethod
    def is_draft_name(name: str) -> bool:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d-[0-9a-f]{12}", name))

    @property
    def name(self) -> str:
        return self.path().rpartition("/")[2]

    @cached_property
    def manifest(self) -> Manifest:
        with self.reading(MANIFEST):
            values = json.loads(self.read_text(MANIFEST))
            manifest = Manifest.model_validate(values)
            if manifest.format > 1 and values.pop("checksum") != _digest(values):
                raise ValueError("its checksum differs")
        return manifest

    @cached_property
    def model(self) -> "TableModel":
        from dendroflow.publishing.model.table_model import (
            TableModel,  # Readers of labels need no kernels.
        )

        self._check(*_MODEL_FILES)
        with self.reading(" or ".join(_MODEL_FILES)):
            return TableModel.load(self)

    def labels(self, columns: list[str] | None = None) -> pa.Table:
        """`id`, `cluster`, each `level_N`, `certainty` and `outlier`, in the input's order."""
        return self._table(LABELS, columns)

    def label_batches(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The same a few rows at a time. All files are checked before the first comes."""
        self._check(LABELS)
        return (
            group for file in self.files_of(LABELS) for group in read_groups(self, file, columns)
        )

    def label_of(self, row_id: object) -> tuple[int, dict[str, Any]] | None:
        """A row's place among the labels, and its label. It holds few other rows in memory."""
        start = 0
        for file in self.files_of(LABELS):
            self.check_file(file)
            with self.reading(file):
                if found := find_row(self, file, "id", row_id):
                    return start + found[0], found[1]
                start += count_rows(self, file)
        return None

    def rejects(self) -> pa.Table:
        """The rows without a label: `id`, `row` and `reason`."""
        return self._table(REJECTS)

    def clusters(self) -> pa.Table:
        """A row for each published cluster, with its name, size and summary."""
        return cluster_table(self.manifest.clusters, self.manifest.summaries)

    def profiles(self) -> pa.Table:
        """A row for each cluster and column: its values there, beside those of the other rows."""
        self._require_description()
        return self._table(PROFILES)

    def rules(self) -> pa.Table:
        """A row for each rule, in the order in which `rules.sql` tries them."""
        return rule_table(self._require_description())

    def outcomes(self) -> pa.Table:
        """A row for each outcome and cluster, with its rate or mean and a 95% interval."""
        return outcome_table(self.manifest.outcomes)

    def explain(self, row_id: object, nights: int = 7) -> "Explanation":
        """Why a row is in its cluster, and where it was on up to so many earlier nights."""
        from dendroflow.publishing.explanation import explain

        return explain(self, row_id, nights)

    def rows(self, cluster: int) -> pa.Table:
        """The rows of a cluster of any level, with all the input's columns."""
        from dendroflow.publishing.export import cluster_rows

        return pa.concat_tables(cluster_rows(self, cluster))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copy the files, as the command's `--out` does. None of the user's is replaced."""
        from dendroflow.publishing.outputs import save_result

        save_result(self, Path(folder).expanduser())

    @property
    def rows_folder(self) -> Folder:
        """Where the input's rows are, while they are kept. Results of one input share them."""
        return rows_folder_of(self.manifest)

    @property
    def history(self) -> "History | None":
        """That of its table, if it is at hand. It takes no lock."""
        from dendroflow.publishing.registry import read_file

        return read_file(self.manifest.table)

    def _repr_html_(self) -> str:
        """For Jupyter. A frame keeps the notebook's styles and the report's apart."""
        # Without a base of its own, a link within the report would load the notebook.
        page = self.read_text(REPORT).replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width: 100%; height: 48rem; border: 1px solid #d9dde3; resize: vertical"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(page)}"></iframe>'

    def _require_description(self) -> RuleList:
        if not self.manifest.rules:
            raise InputError("This result is older than rules and profiles: run its date again")
        return self.manifest.rules

    def _table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        self._check(name)
        with self.reading(name):
            return pa.concat_tables(read_columns(self, it, columns) for it in self.files_of(name))

    def files_of(self, name: str) -> list[str]:
        """The file itself, or the parts of a table that a cluster's tasks wrote, in order."""
        if checksums := self._checksums():
            return sorted(each for each in checksums if each.startswith(f"{name}/")) or [name]
        is_folder = self.fs.isdir(self.path(name))
        return [f"{name}/{part}" for part in self.names(name)] if is_folder else [name]

    def seal(self, manifest: Manifest) -> None:
        """Write the manifest, with the checksums of the files that are there now.

        It must have those of any parts, from whoever wrote them.
        """
        names = self.names()
        folders = [name for name in names if self.fs.isdir(self.path(name))]
        checksums = {name: self.sha256(name) for name in names if name not in folders}
        checksums |= {at: it for at, it in manifest.checksums.items() if dirname(at) in folders}
        sealed = {"format": IN_PARTS if folders else 2, "checksums": checksums}
        sealed["files"] = [*names, MANIFEST]
        values = manifest.model_copy(update=sealed).model_dump(mode="json")
        text = json.dumps(values | {"checksum": _digest(values)}, indent=1, ensure_ascii=False)
        self.write_text(MANIFEST, text)

    def check(self) -> None:
        """Raise `DamagedResult` unless every file is as it was published."""
        self._check(*self.manifest.files)

    def check_followable(self) -> None:
        """The same for the files that the next night needs. Tasks check the parts they read."""
        self._check(*_MODEL_FILES)
        for file in self.files_of(LABELS):
            with self.reading(file):
                (self.check_file if file == LABELS else self._check_ending)(file)

    def damage(self) -> str | None:
        try:
            self.check()
        except DamagedResult as error:
            return str(error)
        return None

    def salvaged(self) -> "Result":
        """This result, whose labels and model open even if its manifest is damaged."""
        return _Salvaged(self.uri())

    def _checksums(self) -> dict[str, str]:
        return self.manifest.checksums

    def _check(self, *names: str) -> None:
        for name in names:
            for file in self.files_of(name):
                self.check_file(file)

    def check_file(self, name: str) -> None:
        checksums = self._checksums()
        with self.reading(name):
            if name not in checksums:
                self._check_ending(name)
            elif self.sha256(name) != checksums[name]:
                raise ValueError("its checksum differs")

    def _check_ending(self, name: str) -> None:
        """Format 1 has no checksums, but most kinds of file show when they were cut short."""
        with self.open(name) as file:
            if reader := _READERS.get(name.rpartition(".")[2]):
                reader(file)

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Other errors of the file system may pass, and so are no damage."""
        place = f"The published result {self.uri().removeprefix('file://')}"
        try:
            yield
        except FileNotFoundError:
            fault = f"is damaged: {name} is missing" if self.names() else "is gone"
            raise DamagedResult(f"{place} {fault}") from None
        except (ValueError, KeyError, EOFError, BadZipFile):
            raise DamagedResult(f"{place} is damaged: {name} is not as it was written") from None


class _Salvaged(Result):
    def _checksums(self) -> dict[str, str]:
        try:
            return super()._checksums()
        except DamagedResult:
            return {}


def _digest(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def rows_folder_of(manifest: Manifest) -> Folder:
    key = _digest(manifest.model_dump(include={"fingerprint", "content_hash", "rows"}))
    return Folder(table_folder(manifest.table).uri(f"{KEPT_ROWS}/{key[:24]}"))


def table_folder(table: str) -> Folder:
    """The parent of a table's results. Workers that share their runs share these too."""
    runs = os.environ.get("DENDROFLOW_RUNS")
    default = f"{runs.rstrip('/')}/published.results" if runs else str(home() / "results")
    return Folder(f"{(os.environ.get('DENDROFLOW_RESULTS') or default).rstrip('/')}/{table}")
