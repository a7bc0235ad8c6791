"""Airflow's simple auth manager has no rights by DAG, so this one adds them for one user."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class ReaderOfOneDag(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **more):
        is_barred = user.username == "reader" and not (details and details.id == "table_shops")
        return not is_barred and super().is_authorized_dag(user=user, details=details, **more)
