"""The layout of one run's folder."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Self

from dendroflow.errors import InputError
from dendroflow.home import runs_uri
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Attempt, DataSet, Record, StageResult
from dendroflow.storage.table_versions import VERSION_FILE

REPORT = "report.html"
HITS = "hits.csv"
SCORES = "scores.parquet"
CHOICES = "choices.parquet"
_PROGRESS = "progress.txt"
_MARKER = ".dendroflow-run"
# What `safe_name` makes of the run IDs that Airflow and the commands give.
_RUN_NAME = re.compile(r"(manual|scheduled|backfill)__\d{4}-\d\d-\d\dT[\w-]+-[0-9a-f]{8}")
# A run begins with one of these, whose result lists its data sets.
_FIRST_STAGES = ("generate", "prepare")


def safe_name(text: str) -> str:
    """A file name for `text`. Hadoop refuses colons, and a hash keeps different texts apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-_")[:80]
    if text and plain == text:
        return text
    return f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


class RunFolder(Folder):
    @classmethod
    def of(cls, dag_id: str, run_id: str) -> Self:
        return cls(f"{runs_uri().rstrip('/')}/{safe_name(dag_id)}/{safe_name(run_id)}")

    def is_run(self) -> bool:
        """Whether a run made this folder. Those of version 0.2.0 have no marker."""
        if self.exists(_MARKER) or _RUN_NAME.fullmatch(self.path().rpartition("/")[2]):
            return True
        try:
            return bool(self.attempts() or self.results()) or self.names() == ["refusals"]
        except (InputError, IsADirectoryError, NotADirectoryError, ValueError):
            return False  # Someone else's files, under the same names.

    def claim(self) -> None:
        """Mark the folder as a run's, unless it holds files of someone else's."""
        if self.exists(_MARKER):
            return
        if self.names() and not self.is_run():
            raise InputError(
                f"{self.uri()} is not a run's folder, and a run would delete what it holds: "
                "name a new or empty folder"
            )
        self.write_text(_MARKER, Record().model_dump_json())

    def start_over(self) -> None:
        """Drop all that earlier data sets led to. The attempts stay on record."""
        self.claim()
        self.remove("results")
        for name in self.names():
            if name != "attempts":
                self.remove(name)

    def begin(self, stage: str) -> None:
        self.claim()
        self.remove(f"results/{stage}.json")
        self.remove(f"refusals/{stage}.txt")

    def commit(self, result: StageResult) -> None:
        self.write_text(f"results/{result.stage}.json", result.model_dump_json(indent=1))

    def result(self, stage: str) -> StageResult:
        if not self.exists(f"results/{stage}.json"):
            raise InputError(f"The {stage} stage has not finished in {self.uri()}")
        return StageResult.model_validate_json(self.read_text(f"results/{stage}.json"))

    def results(self) -> list[StageResult]:
        return [self.result(name.removesuffix(".json")) for name in self.names("results")]

    def datasets(self) -> list[DataSet]:
        return self.result(self._first_stage() or _FIRST_STAGES[0]).datasets

    def has_large_datasets(self) -> bool:
        return bool(self._first_stage()) and any(each.is_large for each in self.datasets())

    def _first_stage(self) -> str | None:
        return next((name for name in _FIRST_STAGES if self.exists(f"results/{name}.json")), None)

    def refuse(self, stage: str, reason: str) -> None:
        """Tell the task that the input is at fault, which spark-submit's exit code cannot."""
        self.write_text(f"refusals/{stage}.txt", reason)
        if stage in _FIRST_STAGES:  # Whoever mends the source and tries again means the mended one.
            self.remove(VERSION_FILE)

    def refusal(self, stage: str) -> str | None:
        name = f"refusals/{stage}.txt"
        return self.read_text(name) if self.exists(name) else None

    def tell(self, progress: str) -> None:
        """Leave a line on a long fit for whoever follows the run."""
        self.write_text(_PROGRESS, progress)

    def progress(self) -> str:
        return self.read_text(_PROGRESS) if self.exists(_PROGRESS) else ""

    def note(self, attempt: Attempt) -> None:
        name = f"attempts/{safe_name(attempt.task_id)}.{attempt.number}.json"
        self.write_text(name, attempt.model_dump_json(indent=1))

    def close_attempts(self, attempts: Iterable[Attempt]) -> None:
        """Record those that still run as interrupted: no listener hears of a killed try."""
        for attempt in (each for each in attempts if each.state == "running"):
            seconds = (datetime.now(UTC) - attempt.started_at).total_seconds()
            ending = {"state": "failed", "seconds": seconds, "error": "Interrupted"}
            self.note(attempt.model_copy(update=ending))

    def attempts(self) -> list[Attempt]:
        """Every try of every task so far, in the order of starting."""
        texts = (self.read_text(f"attempts/{name}") for name in self.names("attempts"))
        return sorted(map(Attempt.model_validate_json, texts), key=lambda each: each.started_at)
