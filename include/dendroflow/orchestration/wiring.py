"""What all our DAGs share: the operating policy, the trigger form, and how a run ends."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator

from dendroflow.orchestration.operators import DendroflowBrokenOperator, DendroflowCollectOperator
from dendroflow.orchestration.params import params_of
from dendroflow.settings import Settings
from dendroflow.storage.runs import safe_name


def dendroflow_dag(
    dag_id: str,
    defaults: Settings,
    basic: Sequence[str] = (),
    fields: Mapping[str, dict[str, Any]] | None = None,
    priority: int = 1,
    **arguments: Any,
) -> DAG:
    """A DAG whose trigger form holds `defaults`, with the `basic` ones first.

    `fields` change the form's schemas. `arguments` are Airflow's own.
    """
    policy: dict[str, Any] = {
        # With no zone of its own, it gives the DAG Airflow's `default_timezone`.
        "start_date": datetime(2025, 1, 1),
        "catchup": False,
        "max_active_runs": 1,
        "params": params_of(defaults, basic, fields or {}),
        "default_args": {
            "owner": "dendroflow",
            "priority_weight": priority,
            "retries": 2,
            "retry_delay": timedelta(seconds=10),
            "execution_timeout": timedelta(hours=6),
        },
        "tags": {"dendroflow"},
    }
    return DAG(dag_id, **policy | arguments)


def broken_dag(kind: str, name: str, reason: str, defaults: Settings, schedule: str) -> DAG:
    """The DAG of a table or stream whose file cannot be used. It says why, and each run fails."""
    quoted = "".join(f"    {line}\n" for line in reason.splitlines())
    with dendroflow_dag(
        f"{kind}_{safe_name(name)}",
        defaults,
        description=f"Broken: {reason}"[:500],
        doc_md=f"### This {kind}'s file cannot be used\n\n{quoted}",
        schedule=schedule,
        tags={"dendroflow", "broken"},
    ) as dag:
        DendroflowBrokenOperator(task_id="broken", reason=reason)
    return dag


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
