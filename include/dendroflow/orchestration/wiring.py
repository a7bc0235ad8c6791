"""What all of Dendroflow's DAGs share: the operating policy, and how a run ends."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator

from dendroflow.orchestration.operators import DendroflowCollectOperator
from dendroflow.orchestration.params import params_for
from dendroflow.settings import Settings


def dendroflow_dag(
    dag_id: str, defaults: Settings, basic: Sequence[str] = (), **arguments: Any
) -> DAG:
    """A DAG whose trigger form holds `defaults`, with the `basic` ones first.

    `arguments` are Airflow's own.
    """
    policy: dict[str, Any] = {
        # With no zone of its own, it gives the DAG Airflow's `default_timezone`.
        "start_date": datetime(2025, 1, 1),
        "catchup": False,
        "max_active_runs": 1,
        "params": params_for(defaults, basic),
        "default_args": {
            "owner": "dendroflow",
            "retries": 2,
            "retry_delay": timedelta(seconds=10),
            "execution_timeout": timedelta(hours=6),
        },
        "tags": {"dendroflow"},
    }
    return DAG(dag_id, **policy | arguments)


def finish(last: BaseOperator, *branches: BaseOperator) -> None:
    """Record the run once `last` and all `branches` have ended, whether or not they succeeded.

    One branch's failure settles `last` at once, while another may still be running.
    """
    collect = DendroflowCollectOperator(
        task_id="collect",
        trigger_rule="all_done",
        retries=5,
        retry_exponential_backoff=2,
        execution_timeout=timedelta(minutes=10),
    )
    [*branches, last] >> collect
    # A run takes its state from its last tasks, so `collect` alone would hide a failure.
    last >> EmptyOperator(task_id="succeeded")
