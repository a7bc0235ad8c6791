"""The spark-submit entry point of the evaluate stage."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import evaluate
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    harness.main("evaluate", evaluate.run, StudyConfig)
