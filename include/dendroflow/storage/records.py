"""The small JSON records in a run's folder: what ran, how long it took and what it found."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

# From here, one data set keeps all of a machine's cores busy.
LARGE_ROWS = 10_000
# It picks its own algorithm, so it stands for both an algorithm and an index.
CHOOSE_K = "choose_k"

TaskState = Literal["running", "success", "failed", "skipped"]


class Record(BaseModel):
    format: Literal[1] = 1
    written_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class DataSet(BaseModel):
    """Some columns of a stored table. Many data sets may share one table."""

    name: str
    table: str
    columns: list[str]
    rows: int
    dimensions: int  # The columns that are not added noise.
    true_k: int | None = None
    other_ks: list[int] = []  # One for each further reference labelling.
    distinct_centres: int | None = None

    @property
    def is_large(self) -> bool:
        return self.rows >= LARGE_ROWS


class Fit(BaseModel):
    """One algorithm's work on one data set."""

    algorithm: str
    dataset: str
    rows: int
    seconds: float
    details: dict[str, Any] = {}


class Hits(BaseModel):
    """Of `datasets` data sets with `true_k` clusters, how often an index chose that k."""

    algorithm: str
    index: str
    true_k: int
    hits: int
    datasets: int


class Figure(BaseModel):
    """Any other row of the reporting table. The parts of the key that do not apply stay blank."""

    measure: str
    value: float | None
    algorithm: str = ""
    dataset: str = ""
    index: str = ""
    k: int = 0
    size: int | None = None
    state: str = "success"
    error: str | None = None


class Outcome(BaseModel):
    """What a stage returns."""

    datasets: list[DataSet] = []
    fits: list[Fit] = []
    hits: list[Hits] = []
    figures: list[Figure] = []


class StageResult(Record, Outcome):
    """A stage's commit mark: without it, no other stage reads the stage's output."""

    stage: str
    seconds: float
    config: dict[str, Any]
    versions: dict[str, str]


class Attempt(Record):
    """One try of one Airflow task."""

    dag_id: str
    run_id: str
    task_id: str
    number: int
    state: TaskState
    started_at: datetime
    seconds: float | None = None
    error: str | None = None
