"""The spark-submit entry point of each further algorithm of the study. Its name comes first."""

import sys
from functools import partial

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import study_fit
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    algorithm = sys.argv.pop(1)
    harness.main(algorithm, partial(study_fit.run, algorithm), StudyConfig)
