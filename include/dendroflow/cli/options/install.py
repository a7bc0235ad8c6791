"""The options of `dendroflow install`."""

from argparse import ArgumentParser
from pathlib import Path

ABOUT = "add the DAGs and the plugin to an Airflow of your own"


def add_to(parser: ArgumentParser) -> None:
    about = "the folder that holds Airflow's dags/ and plugins/, such as $AIRFLOW_HOME"
    parser.add_argument("folder", type=Path, help=about)
