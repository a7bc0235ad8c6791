"""The spark-submit entry point of a table's prepare stage."""

from dendroflow.config.table import Night
from dendroflow.stages import admit, job

if __name__ == "__main__":
    job.main("prepare", admit.run, Night)
