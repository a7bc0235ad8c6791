"""### Which nodes of a graph belong together?

Runs MLlib's power iteration clustering on the edge list `edges`, or on the nearest-neighbour graph
of the rows of `table`, and picks the k with the highest modularity.

The run's folder gets `labels.parquet`. Airflow's `report` task returns the report's address.
"""

from dendroflow.orchestration.single_job import single_job_dag
from dendroflow.pipelines.graph.settings import PowerIterationConfig

dag = single_job_dag(
    "power_iteration",
    "power_iteration",
    PowerIterationConfig.parse({}),
    basic=["edges", "table", "ks"],
    description="Power iteration clustering of an edge list or a table",
    doc_md=__doc__,
)
