"""The comparison's records: where each data set came from, and each fit that was tried on it."""

import csv
import io
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from dendroflow.pipelines.finished import WorkRecord
from dendroflow.reporting.export import escape_formula
from dendroflow.storage.records import Record
from dendroflow.storage.runs import RunFolder

COMPARISON = "comparison.csv"
ITERATIONS = "iterations.csv"
LABELS = "labels"
GENERATED = "generated"
_INPUTS = "inputs.json"


class Input(BaseModel):
    dataset: str
    origin: str
    """The file's name, or "generated"."""
    rows: int
    columns: int
    known_as: str | None = None
    notes: list[str] = []
    """What its preparation did."""


class Inputs(Record):
    inputs: list[Input]


class Trial(BaseModel):
    """One start of one fit."""

    k: int
    iterations: int
    route: Literal["plain", "quick"]
    start: int = 0
    state: Literal["pending", "running", "success", "failed", "skipped"] = "pending"
    tries: int = 0
    seconds: float | None = None
    reason: str = ""
    fitted_rows: int | None = None
    scores: dict[str, float] = {}


class Sweep(WorkRecord):
    """One algorithm's trials on one data set."""

    dataset: str
    algorithm: str
    title: str
    best: str = "cohesion"
    trials: list[Trial]

    def save(self, folder: RunFolder) -> None:
        folder.write_text(sweep_file(self.algorithm, self.dataset), self.model_dump_json())


class Cell(BaseModel):
    """What the starts at one k and iteration limit came to: a row of the CSV files."""

    dataset: str
    algorithm: str
    k: int
    seconds: float | None = None
    cohesion: float | None = None
    state: str = "failed"
    reason: str = ""
    actual_k: int | None = None
    iterations: int | None = None
    timed: str = ""
    """What `seconds` is the time of: one plain "fit", or the whole "sweep"."""
    plain_cohesion: float | None = None
    starts: int = 0
    total_seconds: float | None = None
    silhouette: float | None = None
    davies_bouldin: float | None = None
    calinski_harabasz: float | None = None
    metric: str = "sqeuclidean"
    bic: float | None = None
    rows: int
    fitted_rows: int | None = None
    origin: str


def write_inputs(folder: RunFolder, inputs: list[Input]) -> None:
    folder.write_text(_INPUTS, Inputs(inputs=inputs).model_dump_json(indent=1))


def read_inputs(folder: RunFolder) -> list[Input]:
    return Inputs.model_validate_json(folder.read_text(_INPUTS)).inputs


def read_sweep(folder: RunFolder, algorithm: str, dataset: str) -> Sweep | None:
    name = sweep_file(algorithm, dataset)
    return Sweep.model_validate_json(folder.read_text(name)) if folder.exists(name) else None


def best_start(sweep: Sweep, k: int, iterations: int) -> Trial | None:
    starts = (each for each in _starts(sweep, k, iterations) if sweep.best in each.scores)
    return min(starts, key=lambda each: each.scores[sweep.best], default=None)


def cells(
    folder: RunFolder, algorithm: str, source: Input, places: Iterable[tuple[int, int]]
) -> list[Cell]:
    """A cell for each (k, iteration limit), whether or not its job got that far."""
    sweep = read_sweep(folder, algorithm, source.dataset)
    about = {"algorithm": algorithm} | source.model_dump(include={"dataset", "rows", "origin"})
    return [
        Cell.model_validate(about | {"k": k, "iterations": limit} | _outcome(sweep, k, limit))
        for k, limit in places
    ]


def as_csv(rows: Sequence[Cell]) -> str:
    file = io.StringIO()
    writer = csv.DictWriter(file, list(Cell.model_fields), lineterminator="\n")
    writer.writeheader()
    writer.writerows(row.model_dump() | {"origin": escape_formula(row.origin)} for row in rows)
    return file.getvalue()


def _starts(sweep: Sweep, k: int, iterations: int) -> list[Trial]:
    return [each for each in sweep.trials if (each.k, each.iterations) == (k, iterations)]


def _outcome(sweep: Sweep | None, k: int, iterations: int) -> dict[str, Any]:
    starts = _starts(sweep, k, iterations) if sweep else []
    lost = next((each for each in starts if each.state in ("failed", "skipped")), None)
    if not sweep or not (best := best_start(sweep, k, iterations)):
        if lost:
            return {"state": lost.state, "reason": lost.reason}
        return {"reason": "its job ended before this fit was scored"}
    done = [each for each in starts if each.scores]
    found = best.scores | {
        "state": "success",
        "reason": f"a {lost.route} start: {lost.reason}" if lost else "",
        "starts": len(done),
        "fitted_rows": best.fitted_rows,
        "total_seconds": sum(each.seconds or 0 for each in done),
    }
    if plain := [each for each in done if each.route == "plain"]:
        seconds = fmean(each.seconds or 0 for each in plain)
        cohesion = fmean(each.scores["cohesion"] for each in plain)
        return found | {"timed": "fit", "seconds": seconds, "plain_cohesion": cohesion}
    # Quick fits share their work, so none has a time of its own.
    shared = (
        each for each in sweep.trials if (each.route, each.iterations) == ("quick", iterations)
    )
    return found | {"timed": "sweep", "seconds": sum(each.seconds or 0 for each in shared)}


def sweep_file(algorithm: str, dataset: str) -> str:
    return f"sweeps/{algorithm}/{dataset}.json"
