"""The spark-submit entry point of the ahc stage."""

from dendroflow.config.study import StudyConfig
from dendroflow.stages import ahc, job

if __name__ == "__main__":
    job.main("ahc", ahc.run, StudyConfig)
