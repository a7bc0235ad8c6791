"""The spark-submit entry point of a table's prepare stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.table import prepare
from dendroflow.pipelines.table.settings import Night

if __name__ == "__main__":
    harness.main("prepare", prepare.run, Night)
