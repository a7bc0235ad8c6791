"""One run as the pages show it: Airflow's view, the reporting table's and the result's together."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from dendroflow.reporting.run_set import Run, in_utc, published_by, timed_rows
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.web.source_names import source_name
from dendroflow.web.viewer import AirflowRun

# As `GateFailed` ends its message, when the gate can be passed.
_WAY_OUT = " If this is right, run again with accept (--accept)."


class RunSummary(NamedTuple):
    run: Run
    airflow: AirflowRun | None
    """Airflow knows nothing of the command line's runs."""
    state: str
    seconds: float | None
    attempts: list[sa.Row]
    failure: sa.Row | None
    published: tuple[str, date] | None
    has_report: bool

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def cause(self) -> str:
        if self.failure is None:
            return "No task failed: the run was marked so in Airflow." * (self.state == "failed")
        return str(self.failure.error or "It failed.").removesuffix(_WAY_OUT)

    @property
    def may_be_accepted(self) -> bool:
        error = self.failure.error if self.failure is not None and self.state == "failed" else ""
        return bool(self.airflow) and "accept (--accept)" in (error or "")

    @property
    def subject(self) -> str:
        """What a run of the form is about."""
        conf = self.airflow.conf if self.airflow else {}
        if self.published and not self.run.dag.startswith("table_"):
            return self.published[0].partition(".")[0]
        return str(conf.get("name") or source_name(conf))


def run_of(known: AirflowRun) -> Run:
    return Run(known.dag, known.id, in_utc(known.queued_at))


def summarise(connection: sa.Connection, run: Run, known: AirflowRun | None) -> RunSummary:
    rows = timed_rows(connection, run.key)
    attempts = [row for row in rows if row.measure == "task_seconds"]
    by_task = {row.task_id: row for row in sorted(attempts, key=lambda row: row.attempt)}
    last_tries = [row for row in attempts if by_task[row.task_id] is row]
    failures = [row for row in last_tries if row.state == "failed"]
    is_running = any(row.state == "running" for row in last_tries)
    state = "running" if is_running else "failed" if failures else "success"
    state = known.state if known else state
    if known:  # A run that was cleared may have got less far this time.
        since = in_utc(known.queued_at)
        last_tries = [row for row in last_tries if in_utc(row.measured_at) >= since] or last_tries
        failures = [row for row in failures if in_utc(row.measured_at) >= since] or (
            failures if state == "failed" else []
        )
    published = published_by(connection, run.key)
    return RunSummary(
        run=run,
        airflow=known,
        state=state,
        seconds=None if state in ("queued", "running") else _working_seconds(last_tries or rows),
        attempts=attempts,
        failure=failures[0] if failures and state != "success" else None,
        published=published,
        has_report=bool(published) or RunFolder.of(run.dag, run.id).exists(REPORT),
    )


def summarise_known(connection: sa.Connection, runs: Iterable[AirflowRun]) -> list[RunSummary]:
    return [summarise(connection, run_of(each), each) for each in runs]


def _working_seconds(rows: Sequence[sa.Row]) -> float | None:
    """How long any of them was at work. Waits, and the pause before a rerun, do not count."""
    spans = sorted(
        (row.measured_at - timedelta(seconds=row.value), row.measured_at)
        for row in rows
        if row.value is not None
    )
    total, reached = timedelta(), spans[0][0] if spans else datetime.min
    for start, end in spans:
        total += max(end - max(start, reached), timedelta())
        reached = max(reached, end)
    return total.total_seconds() if spans else None
