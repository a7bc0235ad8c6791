"""What Airflow knows of the person who looks at the page: their rights, and their runs' states."""

from collections.abc import Collection

import sqlalchemy as sa
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models import DagModel, DagRun
from airflow.utils.session import create_session

from dendroflow.reporting.run_set import RunKey


class AirflowViewer:
    """A FastAPI dependency, which refuses a request that has no valid token or cookie."""

    def __init__(self, user: GetUserDep) -> None:
        self._user = user

    def may_read(self, dag_id: str) -> bool:
        return get_auth_manager().is_authorized_dag(
            method="GET",
            access_entity=DagAccessEntity.RUN,
            details=DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id)),
            user=self._user,
        )

    def states(self, runs: Collection[RunKey]) -> dict[RunKey, str]:
        query = sa.select(DagRun.dag_id, DagRun.run_id, DagRun.state).where(
            sa.tuple_(DagRun.dag_id, DagRun.run_id).in_(list(runs))
        )
        with create_session() as session:
            return {(dag, run): str(state) for dag, run, state in session.execute(query)}
