"""The spark-submit entry point of the generate stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import generate
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    harness.main("generate", generate.run, StudyConfig)
