"""The spark-submit entry point of each algorithm of the comparison. Its name comes first."""

import sys
from functools import partial

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import comparison_sweep
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig

if __name__ == "__main__":
    algorithm = sys.argv.pop(1)
    harness.main(algorithm, partial(comparison_sweep.run, algorithm), ComparisonConfig)
