"""Moves a run's records from its folder into the reporting table."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dendroflow.errors import InputError
from dendroflow.reporting.table import report, transaction
from dendroflow.storage.records import Attempt, StageResult
from dendroflow.storage.runs import RunFolder

_BLANK = {"attempt": 0, "algorithm": "", "dataset": "", "index_name": "", "k": 0}
_BLANK_VALUES = {"size": None, "state": "success", "error": None}


def collect(dag_id: str, run_id: str, url: str | None = None) -> int:
    """Upsert all that the run's folder holds, and return the number of rows. Idempotent.

    Example:
        >>> from dendroflow.publishing import current
        >>> run = current("customers").manifest
        >>> collect(run.dag_id, run.run_id) > 0
        True
    """
    folder = RunFolder.of(dag_id, run_id)
    with transaction(url) as connection:
        # Read under the lock, so that an older view of the folder never replaces a newer one.
        attempts, results = folder.attempts(), folder.results()
        rows = [_attempt_row(attempt) for attempt in attempts]
        rows += [row for result in results for row in _result_rows(result)]
        rows += [_study_row(result, folder) for result in results if result.hits]
        if not rows:
            return 0
        started = attempts[0].started_at if attempts else min(each.written_at for each in results)
        run = {"dag_id": dag_id, "run_id": run_id, "run_started_at": started}
        _upsert(connection, [_BLANK | _BLANK_VALUES | run | row for row in rows])
        for result in results:
            # A stage that was run again may have fewer figures than before.
            connection.execute(
                report.delete()
                .filter_by(dag_id=dag_id, run_id=run_id, task_id=result.stage, attempt=0)
                .where(report.c.measured_at != result.written_at)
            )
    return len(rows)


def _upsert(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(report)
    values = {each.name: insert.excluded[each.name] for each in report.c if not each.primary_key}
    keys = list(report.primary_key)
    connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=values), rows)


def _attempt_row(attempt: Attempt) -> dict[str, Any]:
    return {
        "task_id": attempt.task_id,
        "measure": "task_seconds",
        "attempt": attempt.number,
        "value": attempt.seconds,
        "state": attempt.state,
        "error": attempt.error,
        "measured_at": attempt.written_at,
    }


def _study_row(result: StageResult, folder: RunFolder) -> dict[str, Any]:
    """Tells which runs' hits may be pooled: those whose settings differ only in the seed."""
    data, settings = result.config.get("data"), result.config | {"seed": None}
    if data:  # The folder may come to hold other tables.
        with suppress(InputError):
            settings["tables"] = [each.model_dump() for each in folder.datasets()]
    return {
        "task_id": result.stage,
        "measured_at": result.written_at,
        "measure": "study_settings",
        "dataset": (data or "")[-250:],
        "index_name": hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[
            :16
        ],
        "value": 1,
    }


def _result_rows(result: StageResult) -> Iterator[dict[str, Any]]:
    stage = {"task_id": result.stage, "measured_at": result.written_at}
    yield stage | {"measure": "stage_seconds", "value": result.seconds}
    for fit in result.fits:
        row = stage | {"algorithm": fit.algorithm, "dataset": fit.dataset, "size": fit.rows}
        yield row | {"measure": "fit_seconds", "value": fit.seconds}
        if leaves := fit.details.get("summarised_as"):
            yield row | {"measure": "summarised_as", "value": leaves}
    for hits in result.hits:
        yield stage | {
            "measure": "hits",
            "algorithm": hits.algorithm,
            "index_name": hits.index,
            "k": hits.true_k,
            "value": hits.hits,
            "size": hits.datasets,
        }
    for figure in result.figures:
        yield stage | figure.model_dump(exclude={"index"}) | {"index_name": figure.index}
