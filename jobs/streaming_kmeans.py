"""The spark-submit entry point of streaming k-means."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.stream import streaming_kmeans
from dendroflow.pipelines.stream.settings import StreamConfig

if __name__ == "__main__":
    harness.main("streaming_kmeans", streaming_kmeans.run, StreamConfig)
