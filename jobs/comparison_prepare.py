"""The spark-submit entry point of the comparison's first stage."""

from dendroflow.config.comparison import ComparisonConfig
from dendroflow.stages import job
from dendroflow.stages.comparison import prepare

if __name__ == "__main__":
    job.main("prepare", prepare.run, ComparisonConfig)
