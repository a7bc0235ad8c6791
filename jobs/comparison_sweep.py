"""The spark-submit entry point of each algorithm of the comparison, which names the stage."""

import json
from argparse import ArgumentParser

from dendroflow.config.comparison import SweepConfig
from dendroflow.stages import job
from dendroflow.stages.comparison import sweep

if __name__ == "__main__":
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config", type=json.loads, default={})
    job.main(parser.parse_known_args()[0].config.get("algorithm", "sweep"), sweep.run, SweepConfig)
