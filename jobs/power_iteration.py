"""The spark-submit entry point of power iteration clustering."""

from dendroflow.config.mllib import PowerIterationConfig
from dendroflow.stages import job, power_iteration

if __name__ == "__main__":
    job.main("power_iteration", power_iteration.run, PowerIterationConfig)
