"""### Cluster a table of your own

The Dendroflow page in the sidebar has a simpler form, which also takes uploads. Here, give a `path`
in the data folders. Every other field has a default that suits most tables. The run's Dendroflow
tab then leads to its report, or to why it failed.

The `publish` task returns the folder that holds the labels, the model and the report. Runs with one
`name` share a history: cluster IDs carry over, and the report says what changed.
"""

from dendroflow.orchestration.tables import table_tasks
from dendroflow.orchestration.wiring import dendroflow_dag
from dendroflow.pipelines.table.form import K_FIELD, TableForm
from dendroflow.sources.data_files import data_files

files = [each.path for each in data_files(local_only=True)]
there = f"Among them: {', '.join(files[:5])}" if files else "They hold no table yet"
path = {
    # With no null among its types, the form requires it.
    "type": "string",
    "default": "",
    "examples": files,
    "description": f"A file, folder or glob in the data folders. {there}.",
}

# The word "Airflow" must stay in this file, or Airflow does not look for a DAG in it.
with dendroflow_dag(
    "cluster_table",
    TableForm.parse({}),
    basic=["path", "id", "k", "name", "outcome", "text"],
    fields={"path": path, "k": K_FIELD},
    priority=100,  # Someone waits for it.
    description="Clusters the table that you name in the form",
    doc_md=__doc__,
    schedule=None,
):
    table_tasks()
