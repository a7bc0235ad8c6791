"""The spark-submit entry point of a table's cluster stage."""

from dendroflow.pipelines.table import cluster_job

if __name__ == "__main__":
    cluster_job.main()
