"""The options of `dendroflow up`."""

from argparse import ArgumentParser, ArgumentTypeError

from dendroflow.cli.arguments import count

ABOUT = "start Airflow's scheduler and web UI on loopback, until Ctrl-C"


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=port, default=8080, help="the UI's port (default: 8080)")


def port(text: str) -> int:
    if count(text) > 65535:
        raise ArgumentTypeError(f"{text} is above 65535")
    return int(text)
