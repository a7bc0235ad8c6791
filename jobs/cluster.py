"""The spark-submit entry point of a table's cluster stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.table import cluster
from dendroflow.pipelines.table.settings import Night

if __name__ == "__main__":
    harness.main("cluster", cluster.run, Night)
