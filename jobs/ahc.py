"""The spark-submit entry point of the ahc stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import ahc
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    harness.main("ahc", ahc.run, StudyConfig)
