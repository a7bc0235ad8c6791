"""The spark-submit entry point of the evaluate stage."""

from dendroflow.config.study import StudyConfig
from dendroflow.stages import evaluate, job

if __name__ == "__main__":
    job.main("evaluate", evaluate.run, StudyConfig)
