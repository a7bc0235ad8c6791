"""The spark-submit entry point of the mllib stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import mllib
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    harness.main("mllib", mllib.run, StudyConfig)
