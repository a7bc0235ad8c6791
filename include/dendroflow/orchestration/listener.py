"""Records each try of a Dendroflow task: in the run's folder first, then in the reporting table."""

import logging
from datetime import UTC, datetime
from typing import Any

from airflow.listeners import hookimpl

from dendroflow.reporting.collect import collect
from dendroflow.storage.records import Attempt, TaskState
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)
_ERROR_LENGTH = 4000
_MARKED = "Someone marked it as failed in Airflow"


@hookimpl
def on_task_instance_running(task_instance: Any) -> None:
    _record(task_instance, "running")


@hookimpl
def on_task_instance_success(task_instance: Any) -> None:
    _record(task_instance, "success")


@hookimpl
def on_task_instance_failed(task_instance: Any, error: str | BaseException | None) -> None:
    cause = str(error)[:_ERROR_LENGTH] if error else None
    is_marked = isinstance(error, str) and "state was manually set" in error
    _record(task_instance, "failed", _MARKED if is_marked else cause)


@hookimpl
def on_task_instance_skipped(task_instance: Any) -> None:
    _record(task_instance, "skipped")


def _record(task: Any, state: TaskState, error: str | None = None) -> None:
    # The scheduler and the API server pass a database row; a worker passes the running task.
    operator = getattr(task, "operator", None) or task.task.task_type
    if not operator.startswith("Dendroflow"):
        return
    now = datetime.now(UTC)
    started = task.start_date or now
    attempt = Attempt(
        dag_id=task.dag_id,
        run_id=task.run_id,
        task_id=task.task_id,
        number=task.try_number,
        state=state,
        started_at=started.astimezone(UTC),
        seconds=None if state == "running" else ((task.end_date or now) - started).total_seconds(),
        error=error,
    )
    try:
        folder = RunFolder.of(task.dag_id, task.run_id)
        tries = [each for each in folder.attempts() if each.task_id == task.task_id]
        # The worker then tells how the marked task's job died, which is not the cause.
        was_marked = any((each.number, each.error) == (attempt.number, _MARKED) for each in tries)
        if not (was_marked and state == "failed"):
            folder.note(attempt)
        folder.close_attempts(each for each in tries if each.number < attempt.number)
        collect(task.dag_id, task.run_id)
    except Exception:
        log.exception("Could not record %s; the collect task will try again", task.task_id)
