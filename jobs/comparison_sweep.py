"""The spark-submit entry point of each algorithm of the comparison, which names the stage."""

import json
from argparse import ArgumentParser

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import comparison_sweep
from dendroflow.pipelines.experiment.comparison_settings import SweepConfig

if __name__ == "__main__":
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config", type=json.loads, default={})
    harness.main(
        parser.parse_known_args()[0].config.get("algorithm", "sweep"),
        comparison_sweep.run,
        SweepConfig,
    )
