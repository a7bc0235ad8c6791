"""The spark-submit entry point of LDA."""

from dendroflow.config.mllib import LdaConfig
from dendroflow.stages import job, lda

if __name__ == "__main__":
    job.main("lda", lda.run, LdaConfig)
