"""All that the pages ask of Airflow, on behalf of the person who looks at them."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any, NamedTuple, Protocol

from dendroflow.reporting.run_set import RunKey
from dendroflow.warehouse.settings import Destination


class AirflowRun(NamedTuple):
    dag: str
    id: str
    state: str
    queued_at: datetime
    """When it was triggered, or last cleared."""
    day: date
    conf: dict[str, Any]
    user: str | None = None
    is_paused: bool = False

    @property
    def key(self) -> RunKey:
        return self.dag, self.id

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


class Action(NamedTuple):
    at: datetime
    user: str
    text: str


class Viewer(Protocol):
    def may_read(self, dag_id: str) -> bool: ...

    def may_trigger(self, dag_id: str) -> bool: ...

    def runs(self, keys: Collection[RunKey]) -> list[AirflowRun]:
        """Those that Airflow knows."""

    def latest_runs(self, dag_id: str, count: int) -> list[AirflowRun]:
        """The last to be queued comes first."""

    def active_runs(self) -> list[AirflowRun]:
        """The queued and running ones of all Dendroflow's DAGs."""

    def trigger(self, dag_id: str, conf: dict[str, Any]) -> str:
        """Queue a run behind the DAG's others, and return its ID."""

    def announce(self, table: str, extra: dict[str, str | None]) -> None:
        """Update the table's Asset."""

    def with_url(self, destination: Destination) -> Destination:
        """The destination, with its Airflow connection looked up."""

    def record(self, dag_id: str, table: str, text: str, run_id: str | None = None) -> None:
        """Note in the audit log what this person did."""

    def actions(self, table: str, count: int) -> list[Action]:
        """The latest that were recorded, newest first."""
