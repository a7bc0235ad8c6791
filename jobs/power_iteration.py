"""The spark-submit entry point of power iteration clustering."""

from dendroflow.pipelines import harness
from dendroflow.pipelines.graph import power_iteration
from dendroflow.pipelines.graph.settings import PowerIterationConfig

if __name__ == "__main__":
    harness.main("power_iteration", power_iteration.run, PowerIterationConfig)
