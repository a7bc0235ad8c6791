"""The spark-submit entry point of a table's cluster stage."""

from dendroflow.config.table import Night
from dendroflow.stages import cluster, job

if __name__ == "__main__":
    job.main("cluster", cluster.run, Night)
