"""Airflow as the pages need it: a person's rights, the runs, and the audit log."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, Literal

import sqlalchemy as sa
from airflow import settings
from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.exceptions import DagNotFound, ParamValidationError
from airflow.models import DagModel, DagRun, DagTag, Log
from airflow.sdk.exceptions import AirflowFailException
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType

from dendroflow.errors import InputError
from dendroflow.orchestration import asset_event, destination_connection
from dendroflow.orchestration.announce import asset_name
from dendroflow.reporting.run_set import RunKey
from dendroflow.warehouse.settings import Destination
from dendroflow.web.viewer import Action, AirflowRun

EVENT = "dendroflow_action"
_QUEUED_AT = sa.func.coalesce(DagRun.queued_at, DagRun.start_date, DagRun.run_after)


class AirflowViewer:
    """A FastAPI dependency, which refuses a request that has no valid token or cookie."""

    def __init__(self, user: GetUserDep) -> None:
        self._user = user
        self._rights: dict[tuple[str, str], bool] = {}

    def may_read(self, dag_id: str) -> bool:
        return self._may("GET", dag_id)

    def may_trigger(self, dag_id: str) -> bool:
        return self._may("POST", dag_id)

    def _may(self, method: Literal["GET", "POST"], dag_id: str) -> bool:
        if (method, dag_id) not in self._rights:
            self._rights[method, dag_id] = get_auth_manager().is_authorized_dag(
                method=method,
                access_entity=DagAccessEntity.RUN,
                details=DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id)),
                user=self._user,
            )
        return self._rights[method, dag_id]

    def runs(self, keys: Collection[RunKey]) -> list[AirflowRun]:
        return _runs(sa.tuple_(DagRun.dag_id, DagRun.run_id).in_(list(keys)))

    def latest_runs(self, dag_id: str, count: int) -> list[AirflowRun]:
        return _runs(DagRun.dag_id == dag_id, count)

    def active_runs(self) -> list[AirflowRun]:
        ours = sa.select(DagTag.dag_id).where(DagTag.name == "dendroflow")
        return _runs(DagRun.state.in_(["queued", "running"]) & DagRun.dag_id.in_(ours))

    def trigger(self, dag_id: str, conf: dict[str, Any]) -> str:
        try:
            with create_session() as session:
                run = trigger_dag(
                    dag_id,
                    triggered_by=DagRunTriggeredByType.UI,
                    triggering_user_name=self._user.get_name(),
                    run_after=datetime.now(UTC),
                    conf=conf,
                    session=session,
                )
                assert run
                return run.run_id
        except DagNotFound:
            raise InputError(f"Airflow has not loaded the DAG {dag_id}. Try again soon") from None
        except (ParamValidationError, ValueError) as error:
            raise InputError(str(error).partition("\n")[0]) from None

    def announce(self, table: str, extra: dict[str, str | None]) -> None:
        asset_event.record(asset_name(table), extra)

    def with_url(self, destination: Destination) -> Destination:
        try:
            return destination_connection.with_url(destination)
        except AirflowFailException as error:
            raise InputError(str(error)) from None

    def record(self, dag_id: str, table: str, text: str, run_id: str | None = None) -> None:
        extra, name = json.dumps({"table": table, "action": text}), self._user.get_name()
        with create_session() as session:
            session.add(Log(EVENT, None, name, name, extra, dag_id=dag_id, run_id=run_id))

    def actions(self, table: str, count: int) -> list[Action]:
        start = json.dumps({"table": table}).removesuffix("}")
        query = sa.select(Log.dttm, Log.owner, Log.extra, Log.dag_id)
        query = query.where(Log.event == EVENT, Log.extra.startswith(start, autoescape=True))
        with create_session() as session:
            found: Any = session.execute(query.order_by(Log.id.desc()).limit(count)).all()
        return [
            Action(at, user, about["action"])
            for at, user, extra, dag_id in found
            # SQLite's LIKE ignores case.
            if (about := json.loads(extra))["table"] == table and self.may_read(dag_id)
        ]


def _runs(condition: Any, count: int | None = None) -> list[AirflowRun]:
    moment = sa.func.coalesce(DagRun.logical_date, DagRun.run_after)
    query = (
        sa.select(DagRun.dag_id, DagRun.run_id, DagRun.state, _QUEUED_AT, moment, DagRun.conf)
        .add_columns(DagRun.triggering_user_name, DagModel.is_paused)
        .outerjoin(DagModel, DagModel.dag_id == DagRun.dag_id)
        .where(condition)
        .order_by(_QUEUED_AT.desc())
        .limit(count)
    )
    with create_session() as session:
        return [
            AirflowRun(dag, run, str(state), queued, _day(at, conf), conf or {}, user, bool(paused))
            for dag, run, state, queued, at, conf, user, paused in session.execute(query)
        ]


def _day(moment: datetime, conf: dict[str, Any] | None) -> date:
    with suppress(ValueError):
        return date.fromisoformat(str((conf or {}).get("date")))
    return moment.astimezone(settings.TIMEZONE).date()
