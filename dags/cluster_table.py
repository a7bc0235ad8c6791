"""### Cluster a table of your own

Give a `path` in the data folders, or a catalog `table`, or a `query` with its `connection`. Every
other field has a default that suits most tables.

The `publish` task returns the folder that holds the labels, the model and the report. Runs with one
`name` share a history: cluster IDs carry over, and the report says what changed.
"""

from dendroflow.orchestration.tables import table_tasks
from dendroflow.orchestration.wiring import dendroflow_dag
from dendroflow.pipelines.table.form import TableForm

# The word "Airflow" must stay in this file, or Airflow does not look for a DAG in it.
with dendroflow_dag(
    "cluster_table",
    TableForm.parse({}),
    basic=["path", "id", "k", "name"],
    description="Clusters the table that you name in the form",
    doc_md=__doc__,
    schedule=None,
):
    table_tasks()
