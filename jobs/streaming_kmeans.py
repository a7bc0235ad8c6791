"""The spark-submit entry point of streaming k-means."""

from dendroflow.config.mllib import StreamConfig
from dendroflow.stages import job, streaming_kmeans

if __name__ == "__main__":
    job.main("streaming_kmeans", streaming_kmeans.run, StreamConfig)
