"""The DAG of a pipeline that is one job and its report."""

from typing import Any

from airflow.sdk import DAG

from dendroflow.orchestration.operators import DendroflowReportOperator, DendroflowStageOperator
from dendroflow.orchestration.wiring import broken_dag, dendroflow_dag, finish
from dendroflow.pipelines.stream.settings import ScheduledStream, stream_files
from dendroflow.settings import Settings
from dendroflow.storage.runs import safe_name


def single_job_dag(dag_id: str, job: str, defaults: Settings, **arguments: Any) -> DAG:
    arguments.setdefault("schedule", None)
    with dendroflow_dag(dag_id, defaults, **arguments) as dag:
        fit = DendroflowStageOperator(task_id=job, settings=type(defaults))
        report = DendroflowReportOperator(task_id="report", page="fit_report")
        fit >> report
        finish(report)
    return dag


def scheduled_streams(**arguments: Any) -> list[DAG]:
    """A DAG for each YAML file of a stream. That of a broken file fails each day with the cause."""
    dags = []
    for file in stream_files():
        dag_id = f"stream_{safe_name(file.stem)}"
        try:
            schedule, config = ScheduledStream.of_file(file)
            dag = single_job_dag(dag_id, "streaming_kmeans", config, schedule=schedule, **arguments)
            dag.validate()
        except Exception as error:  # Whatever one file holds, the others' DAGs must load.
            dag = broken_dag("stream", file.stem, f"{file.name}: {error}", Settings(), "@daily")
        dags.append(dag)
    return dags
