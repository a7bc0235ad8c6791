"""The example of a nightly table. Its first Airflow task makes the night's file."""

from dendroflow.home import example_uri, shipped
from dendroflow.orchestration.tables import DendroflowExampleOperator, table_dag
from dendroflow.pipelines.table.settings import EXAMPLE, TableConfig

data = example_uri()
config = TableConfig.of_file(shipped(f"include/configs/tables/{EXAMPLE}.yaml"), data)
dag = table_dag(EXAMPLE, config, lambda: DendroflowExampleOperator(task_id="generate", data=data))
