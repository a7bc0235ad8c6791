from datetime import UTC, datetime
from types import SimpleNamespace


def context_with(params, moment=datetime(2031, 2, 3, tzinfo=UTC)):
    """What Dendroflow's tasks read of Airflow's context."""
    run = SimpleNamespace(dag_id="dag", logical_date=moment)
    dag = SimpleNamespace(timezone=UTC)
    return {"dag": dag, "dag_run": run, "ti": run, "run_id": "run", "params": params}
