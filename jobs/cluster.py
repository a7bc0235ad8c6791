"""The spark-submit entry point of a table's cluster stage."""

from dendroflow.pipelines.table import jobs

if __name__ == "__main__":
    jobs.cluster_job()
