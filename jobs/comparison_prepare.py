"""The spark-submit entry point of the comparison's first stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import comparison_prepare
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig

if __name__ == "__main__":
    harness.main("prepare", comparison_prepare.run, ComparisonConfig)
