"""A DAG for each YAML file in the configuration folder, which Airflow finds among the globals."""

from dendroflow.orchestration.tables import table_dags
from dendroflow.pipelines.table.settings import table_files

globals().update({dag.dag_id: dag for dag in table_dags(table_files())})
