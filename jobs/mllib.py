"""The spark-submit entry point of the mllib stage."""

from dendroflow.config.study import StudyConfig
from dendroflow.stages import job, mllib

if __name__ == "__main__":
    job.main("mllib", mllib.run, StudyConfig)
