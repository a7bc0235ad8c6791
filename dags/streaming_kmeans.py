"""### Where are the clusters now?

Moves the centres of streaming k-means by each table that has arrived in `folder` since the last
run, and stops. The state outlives restarts, and each file counts once.

A YAML file in the `streams` folder of the configuration folder makes a DAG that Airflow runs on a
schedule. The `report` task returns the address of the run's report.
"""

from dendroflow.orchestration.single_job import scheduled_streams, single_job_dag
from dendroflow.pipelines.stream.settings import StreamConfig

about = {"description": "Streaming k-means over files as they arrive", "doc_md": __doc__}
dag = single_job_dag(
    "streaming_kmeans",
    "streaming_kmeans",
    StreamConfig.parse({}),
    basic=["folder", "k", "decay"],
    **about,
)
globals().update({each.dag_id: each for each in scheduled_streams(**about)})
