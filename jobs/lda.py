"""The spark-submit entry point of LDA."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.topics import lda
from dendroflow.pipelines.topics.settings import LdaConfig

if __name__ == "__main__":
    harness.main("lda", lda.run, LdaConfig)
