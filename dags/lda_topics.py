"""### What are these documents about?

Runs MLlib's LDA on `documents`, a folder, a zip archive or a table with a text column, and picks
the number of topics by their coherence.

The run's folder gets `topics.parquet` and `documents.parquet`. Airflow's `report` task returns the
report's address.
"""

from dendroflow.orchestration.single_job import single_job_dag
from dendroflow.pipelines.topics.settings import LdaConfig

dag = single_job_dag(
    "lda_topics",
    "lda",
    LdaConfig.parse({}),
    basic=["documents", "column", "ks"],
    description="The topics of some documents",
    doc_md=__doc__,
)
