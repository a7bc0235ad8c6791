"""The spark-submit entry point of the generate stage."""

from dendroflow.config.study import StudyConfig
from dendroflow.stages import generate, job

if __name__ == "__main__":
    job.main("generate", generate.run, StudyConfig)
