"""The spark-submit entry point of a table's prepare stage."""

from dendroflow.pipelines.table import jobs

if __name__ == "__main__":
    jobs.prepare_job()
